/* What goes into a statement and what comes out of one, all in PostgreSQL's binary formats. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/u128.h"

enum { UUID_BYTES = 16, UUID_TEXT_BYTES = 37 };

/* PostgreSQL's own numbers for its types. Each array type follows its element's. */
enum db_type {
    DB_TYPE_NONE = 0,
    DB_TYPE_BOOLEAN = 16,
    DB_TYPE_BOOLEANS = 1000,
    DB_TYPE_BYTES = 17,
    DB_TYPE_BYTE_STRINGS = 1001,
    DB_TYPE_INTEGER = 20,
    DB_TYPE_INTEGERS = 1016,
    DB_TYPE_TEXT = 25,
    DB_TYPE_TEXTS = 1009,
    DB_TYPE_TIME = 1184,
    DB_TYPE_TIMES = 1185,
    DB_TYPE_UUID = 2950,
    DB_TYPE_UUIDS = 2951,
};

/* One column of a set-based statement's input, for unnest(). A zeroed array is empty and ready. */
struct db_array {
    struct buffer bytes;
    uint32_t count;
};

/* Adds text, bytes or a UUID. NULL `data` adds SQL's NULL, to an array of any type. */
void db_array_add(struct db_array *array, const void *data, size_t size);
void db_array_add_text(struct db_array *array, const char *text);
void db_array_add_integer(struct db_array *array, int64_t value);
void db_array_add_boolean(struct db_array *array, bool value);

/* These two add NULL for zero. An id is a UUID, read as one big-endian number. */
void db_array_add_time(struct db_array *array, uint64_t wall_ns);
void db_array_add_id(struct db_array *array, u128 id);

void db_array_release(struct db_array *array);

/* For a struct that holds nothing but arrays. */
#define DB_RELEASE_COLUMNS(columns) db_arrays_release(&(columns), sizeof(columns))
void db_arrays_release(void *arrays, size_t size);

/* A parameter. What it points to is copied when its statement is queued. */
struct db_value {
    enum db_type type;
    const void *data; /* NULL for SQL's NULL, unless the type is one that `number` holds. */
    size_t size;
    int64_t number;
};

/* bigint, boolean and timestamptz (from nanoseconds since the Unix epoch). */
#define DB_INTEGER(value) ((struct db_value){DB_TYPE_INTEGER, .number = (int64_t)(value)})
#define DB_BOOLEAN(value) ((struct db_value){DB_TYPE_BOOLEAN, .number = (value) ? 1 : 0})
#define DB_TIME(wall_ns) ((struct db_value){DB_TYPE_TIME, .number = (int64_t)(wall_ns)})

/* text, bytea and uuid. A NULL pointer is SQL's NULL. Text must be UTF-8 without NUL. */
#define DB_TEXT(text) db_value_of_text(text)
#define DB_BYTES(bytes, count) ((struct db_value){DB_TYPE_BYTES, .data = (bytes), .size = (count)})
#define DB_UUID(bytes) ((struct db_value){DB_TYPE_UUID, .data = (bytes), .size = UUID_BYTES})
#define DB_ID(id) db_value_of_id(id, (uint8_t[UUID_BYTES]){0})

/* bigint[], boolean[], text[], bytea[], timestamptz[] and uuid[], from a struct db_array *. */
#define DB_INTEGERS(array) db_value_of_array(array, DB_TYPE_INTEGERS, DB_TYPE_INTEGER)
#define DB_BOOLEANS(array) db_value_of_array(array, DB_TYPE_BOOLEANS, DB_TYPE_BOOLEAN)
#define DB_TEXTS(array) db_value_of_array(array, DB_TYPE_TEXTS, DB_TYPE_TEXT)
#define DB_BYTE_STRINGS(array) db_value_of_array(array, DB_TYPE_BYTE_STRINGS, DB_TYPE_BYTES)
#define DB_TIMES(array) db_value_of_array(array, DB_TYPE_TIMES, DB_TYPE_TIME)
#define DB_UUIDS(array) db_value_of_array(array, DB_TYPE_UUIDS, DB_TYPE_UUID)

struct db_value db_value_of_text(const char *text);
struct db_value db_value_of_id(u128 id, uint8_t bytes[static UUID_BYTES]);
struct db_value db_value_of_array(struct db_array *array, enum db_type type, enum db_type element);

/* The value as libpq takes it: the result may point into `scratch`. */
struct db_value db_value_encode(const struct db_value *value, uint64_t *scratch);

/* A statement's answer. The connection owns the result: see db_start(). */
struct db_rows {
    struct pg_result *result;
    uint32_t count; /* Rows returned, or changed by a statement that returns none. */
};

int db_column_count(const struct db_rows *rows);
bool db_is_null(const struct db_rows *rows, uint32_t row, int column);

/* smallint, integer or bigint; cast a numeric in SQL. These four give 0 for NULL. */
int64_t db_integer(const struct db_rows *rows, uint32_t row, int column);
bool db_boolean(const struct db_rows *rows, uint32_t row, int column);
uint64_t db_time_ns(const struct db_rows *rows, uint32_t row, int column);
u128 db_id(const struct db_rows *rows, uint32_t row, int column);

/* A bigint[] without NULLs, which has no items if it is NULL itself. */
uint32_t db_item_count(const struct db_rows *rows, uint32_t row, int column);
int64_t db_item(const struct db_rows *rows, uint32_t row, int column, uint32_t index);

/* text or json (not jsonb), with a terminator. These two give NULL for NULL. */
const char *db_text(const struct db_rows *rows, uint32_t row, int column);

/* bytea or uuid. */
const uint8_t *db_bytes(const struct db_rows *rows, uint32_t row, int column);

size_t db_size(const struct db_rows *rows, uint32_t row, int column);

void uuid_to_text(const uint8_t uuid[static UUID_BYTES], char text[static UUID_TEXT_BYTES]);
void id_to_text(u128 id, char text[static UUID_TEXT_BYTES]);

/* A UUID in either case. False for anything else, and for NULL. */
bool id_parse(const char *text, u128 *id);
