#include "db/values.h"

#include <endian.h>
#include <libpq-fe.h>
#include <sodium.h>

#include "base/assert.h"

/* Dimensions, flags, the element type, the length and the first index. */
enum { ARRAY_HEADER_BYTES = 5 * sizeof(uint32_t) };

/* PostgreSQL counts microseconds from the year 2000. */
#define POSTGRES_EPOCH_US INT64_C(946684800000000)

static void make_room_for_header(struct db_array *array)
{
    if (array->bytes.size == 0) {
        buffer_reserve(&array->bytes, ARRAY_HEADER_BYTES);
        array->bytes.size = ARRAY_HEADER_BYTES;
    }
}

void db_array_add(struct db_array *array, const void *data, size_t size)
{
    ASSERT(size <= INT32_MAX);
    make_room_for_header(array);
    uint32_t length = data != NULL ? htobe32((uint32_t)size) : UINT32_MAX;
    buffer_append(&array->bytes, &length, sizeof length);
    if (data != NULL) {
        buffer_append(&array->bytes, data, size);
    }
    array->count++;
}

void db_array_add_text(struct db_array *array, const char *text)
{
    db_array_add(array, text, text != NULL ? strlen(text) : 0);
}

void db_array_add_integer(struct db_array *array, int64_t value)
{
    uint64_t encoded = htobe64((uint64_t)value);
    db_array_add(array, &encoded, sizeof encoded);
}

void db_array_add_boolean(struct db_array *array, bool value)
{
    db_array_add(array, &(uint8_t){value}, 1);
}

void db_array_add_time(struct db_array *array, uint64_t wall_ns)
{
    uint64_t encoded = htobe64(wall_ns / 1000 - POSTGRES_EPOCH_US);
    db_array_add(array, wall_ns != 0 ? &encoded : NULL, sizeof encoded);
}

static u128 swap_bytes(u128 id)
{
    return (u128)htobe64((uint64_t)id) << 64 | htobe64((uint64_t)(id >> 64));
}

void db_array_add_id(struct db_array *array, u128 id)
{
    u128 encoded = swap_bytes(id);
    db_array_add(array, id != 0 ? &encoded : NULL, sizeof encoded);
}

struct db_value db_value_of_id(u128 id, uint8_t bytes[static UUID_BYTES])
{
    u128 encoded = swap_bytes(id);
    return DB_UUID(id != 0 ? memcpy(bytes, &encoded, sizeof encoded) : NULL);
}

void db_array_release(struct db_array *array)
{
    buffer_release(&array->bytes);
    array->count = 0;
}

void db_arrays_release(void *arrays, size_t size)
{
    for (size_t i = 0; i < size / sizeof(struct db_array); i++) {
        db_array_release((struct db_array *)arrays + i);
    }
}

struct db_value db_value_of_text(const char *text)
{
    return (struct db_value){DB_TYPE_TEXT, .data = text, .size = text != NULL ? strlen(text) : 0};
}

struct db_value db_value_of_array(struct db_array *array, enum db_type type, enum db_type element)
{
    make_room_for_header(array);
    const uint32_t header[] = {htobe32(1), 0, htobe32(element), htobe32(array->count), htobe32(1)};
    memcpy(array->bytes.data, header, sizeof header);
    return (struct db_value){type, .data = array->bytes.data, .size = array->bytes.size};
}

struct db_value db_value_encode(const struct db_value *value, uint64_t *scratch)
{
    size_t size = sizeof *scratch;
    switch (value->type) {
    case DB_TYPE_INTEGER:
        *scratch = htobe64((uint64_t)value->number);
        break;
    case DB_TYPE_TIME:
        *scratch = htobe64((uint64_t)(value->number / 1000 - POSTGRES_EPOCH_US));
        break;
    case DB_TYPE_BOOLEAN:
        *scratch = htole64((uint64_t)value->number);
        size = 1;
        break;
    default:
        return *value;
    }
    return (struct db_value){value->type, .data = scratch, .size = size};
}

int db_column_count(const struct db_rows *rows)
{
    return PQnfields(rows->result);
}

bool db_is_null(const struct db_rows *rows, uint32_t row, int column)
{
    ASSERT(row < rows->count && column < PQnfields(rows->result));
    return PQgetisnull(rows->result, (int)row, column) != 0;
}

const char *db_text(const struct db_rows *rows, uint32_t row, int column)
{
    return db_is_null(rows, row, column) ? NULL : PQgetvalue(rows->result, (int)row, column);
}

const uint8_t *db_bytes(const struct db_rows *rows, uint32_t row, int column)
{
    return (const uint8_t *)db_text(rows, row, column);
}

size_t db_size(const struct db_rows *rows, uint32_t row, int column)
{
    return (size_t)PQgetlength(rows->result, (int)row, column);
}

int64_t db_integer(const struct db_rows *rows, uint32_t row, int column)
{
    enum { SMALLINT = 21, INTEGER = 23 };
    Oid type = PQftype(rows->result, column);
    ASSERT(type == DB_TYPE_INTEGER || type == INTEGER || type == SMALLINT || type == DB_TYPE_TIME);
    const uint8_t *bytes = db_bytes(rows, row, column);
    if (bytes == NULL) {
        return 0;
    }
    uint64_t value = bytes[0] >= 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0, size = db_size(rows, row, column); i < size; i++) {
        value = value << 8 | bytes[i];
    }
    return (int64_t)value;
}

bool db_boolean(const struct db_rows *rows, uint32_t row, int column)
{
    ASSERT(PQftype(rows->result, column) == DB_TYPE_BOOLEAN);
    const uint8_t *bytes = db_bytes(rows, row, column);
    return bytes != NULL && bytes[0] != 0;
}

uint64_t db_time_ns(const struct db_rows *rows, uint32_t row, int column)
{
    if (db_is_null(rows, row, column)) {
        return 0;
    }
    return ((uint64_t)db_integer(rows, row, column) + POSTGRES_EPOCH_US) * 1000;
}

u128 db_id(const struct db_rows *rows, uint32_t row, int column)
{
    ASSERT(PQftype(rows->result, column) == DB_TYPE_UUID);
    u128 encoded = 0;
    memcpy(&encoded, PQgetvalue(rows->result, (int)row, column), db_size(rows, row, column));
    return swap_bytes(encoded);
}

enum { ITEM_BYTES = sizeof(uint32_t) + sizeof(int64_t) };

uint32_t db_item_count(const struct db_rows *rows, uint32_t row, int column)
{
    ASSERT(PQftype(rows->result, column) == DB_TYPE_INTEGERS);
    size_t size = db_size(rows, row, column);
    return size > ARRAY_HEADER_BYTES ? (uint32_t)((size - ARRAY_HEADER_BYTES) / ITEM_BYTES) : 0;
}

int64_t db_item(const struct db_rows *rows, uint32_t row, int column, uint32_t index)
{
    ASSERT(index < db_item_count(rows, row, column));
    uint64_t encoded;
    size_t offset = ARRAY_HEADER_BYTES + (size_t)index * ITEM_BYTES + sizeof(uint32_t);
    memcpy(&encoded, db_bytes(rows, row, column) + offset, sizeof encoded);
    return (int64_t)be64toh(encoded);
}

void id_to_text(u128 id, char text[static UUID_TEXT_BYTES])
{
    u128 encoded = swap_bytes(id);
    uuid_to_text((const uint8_t *)&encoded, text);
}

bool id_parse(const char *text, u128 *id)
{
    u128 encoded = 0;
    size_t size = 0;
    bool parsed = text != NULL && strlen(text) == UUID_TEXT_BYTES - 1 &&
                  sodium_hex2bin((uint8_t *)&encoded, sizeof encoded, text, UUID_TEXT_BYTES - 1,
                                 "-", &size, NULL) == 0;
    *id = swap_bytes(encoded);
    return parsed && size == sizeof encoded;
}

void uuid_to_text(const uint8_t uuid[static UUID_BYTES], char text[static UUID_TEXT_BYTES])
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) {
            *text++ = '-';
        }
        *text++ = digits[uuid[i] >> 4];
        *text++ = digits[uuid[i] & 15];
    }
    *text = '\0';
}
