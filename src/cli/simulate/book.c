#include "cli/simulate/book.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "brazil/calendar.h"
#include "money/ids.h"

static const char first_line[] = "{\"lastro_simulator_memory\":1}\n";

static const char *const columns[] = {"rail_id", "payment_id", "direction",
                                      "kind",    "amount",     "settled_at"};

/* A line of the file. What it lacks is zero. */
struct record {
    const char *id;
    json_int_t number, delivered;
    json_t *message, *settlement;
};

struct reading {
    FILE *file;
    const char *path;
    void (*visit)(struct reading *reading, const struct record *record);
    off_t whole_bytes; /* Up to the end of the last whole line. */

    struct book *book;
    json_t *undelivered; /* Messages by their number. */

    int32_t day;
    FILE *out;
};

/* So that a statement's cells need no quotes, and are never a spreadsheet's formula. */
static bool is_plain(const json_t *settlement)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const char *cell = json_text_of(settlement, columns[i]);
        for (const char *at = cell; at != NULL && *at != '\0'; at++) {
            if (!isalnum((unsigned char)*at) && (at == cell || strchr("-.:", *at) == NULL)) {
                return false;
            }
        }
    }
    return true;
}

/* The record borrows from the line. */
static bool read_record(json_t *line, struct record *record)
{
    return json_unpack(line, "{s?s, s?I, s?I, s?o, s?o !}", "id", &record->id, "number",
                       &record->number, "delivered", &record->delivered, "message",
                       &record->message, "settlement", &record->settlement) == 0 &&
           record->number >= 0 &&
           (record->message != NULL ? json_is_object(record->message) : record->number == 0) &&
           is_plain(record->settlement);
}

static bool read_records(struct reading *reading, struct error *error)
{
    char start[sizeof first_line] = "";
    size_t size = fread(start, 1, sizeof start - 1, reading->file);
    if (strncmp(start, first_line, size) != 0) {
        return error_set(error, "%s is not a memory that this lastro simulate wrote",
                         reading->path);
    }
    reading->whole_bytes = size == sizeof start - 1 ? (off_t)size : 0;
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = 0;
    bool is_sound = true;
    for (size_t number = 2; is_sound && (length = getline(&line, &capacity, reading->file)) > 0 &&
                            line[length - 1] == '\n';
         number++) {
        json_t *value = json_loadb(line, (size_t)length, 0, NULL);
        struct record record = {0};
        is_sound = read_record(value, &record) ||
                   error_set(error, "%s is damaged at line %zu", reading->path, number);
        if (is_sound) {
            reading->visit(reading, &record);
        }
        reading->whole_bytes += length;
        json_decref(value);
    }
    free(line);
    return is_sound && (!ferror(reading->file) ||
                        error_set(error, "cannot read %s: %s", reading->path, strerror(errno)));
}

static void remember(struct book *book, const char *id, const json_t *message)
{
    if (id != NULL) {
        char *text = json_dumps(message != NULL ? message : json_null(), JSON_ENCODE_ANY);
        map_put(&book->decisions, &book->arena, id_hash("rail", id),
                arena_copy_text(&book->arena, text, strlen(text)));
        free(text);
    }
}

static void replay(struct reading *reading, const struct record *record)
{
    char key[24];
    snprintf(key, sizeof key, "%lld", record->number != 0 ? record->number : record->delivered);
    remember(reading->book, record->id, record->message);
    if (record->number != 0) {
        reading->book->message_count = (uint64_t)record->number;
        json_object_set(reading->undelivered, key, record->message);
    } else {
        json_object_del(reading->undelivered, key);
    }
}

static bool fail_to_write(const struct book *book, struct error *error)
{
    return error_set(error, "cannot write %s: %s", book->path, strerror(errno));
}

bool book_open(struct book *book, const char *path, book_resender *resend, void *context,
               struct error *error)
{
    book->path = path;
    book->file = fopen(path, "a+e");
    if (book->file == NULL) {
        return fail_to_write(book, error);
    }
    if (flock(fileno(book->file), LOCK_EX | LOCK_NB) != 0) {
        return error_set(error, "%s is in use by another lastro simulate", path);
    }
    struct reading reading = {book->file, path, replay, .book = book, .undelivered = json_object()};
    bool is_open = read_records(&reading, error) &&
                   ((ftruncate(fileno(book->file), reading.whole_bytes) == 0 &&
                     fseek(book->file, 0, SEEK_END) == 0) ||
                    fail_to_write(book, error));
    if (is_open && reading.whole_bytes == 0) {
        fputs(first_line, book->file);
        book->is_dirty = true;
    }
    const char *number = NULL;
    json_t *message = NULL;
    json_object_foreach(is_open ? reading.undelivered : NULL, number, message)
    {
        resend(context, strtoull(number, NULL, 10), message);
    }
    json_decref(reading.undelivered);
    return is_open && book_sync(book, error);
}

uint64_t book_add(struct book *book, const struct book_entry *entry)
{
    uint64_t number = entry->message != NULL && !entry->is_withheld ? ++book->message_count : 0;
    remember(book, entry->id, entry->message);
    if (book->file != NULL) {
        json_t *record = json_pack("{s:s*, s:o*, s:O*, s:O*}", "id", entry->id, "number",
                                   number != 0 ? json_integer((json_int_t)number) : NULL, "message",
                                   entry->message, "settlement", entry->settlement);
        json_dumpf(record, book->file, JSON_COMPACT);
        fputc('\n', book->file);
        json_decref(record);
        book->is_dirty = true;
    }
    return number;
}

json_t *book_recall(const struct book *book, const char *id)
{
    const char *text = map_find(&book->decisions, id_hash("rail", id));
    return text != NULL ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}

/* It need not be durable: to lose it is to send a duplicate. */
void book_note_delivery(struct book *book, uint64_t number)
{
    if (book->file != NULL) {
        fprintf(book->file, "{\"delivered\":%llu}\n", (unsigned long long)number);
    }
}

bool book_sync(struct book *book, struct error *error)
{
    bool is_durable =
        book->file == NULL || (fflush(book->file) == 0 && !ferror(book->file) &&
                               (!book->is_dirty || fdatasync(fileno(book->file)) == 0));
    book->is_dirty = false;
    return is_durable || fail_to_write(book, error);
}

void book_close(struct book *book)
{
    if (book->file != NULL) {
        fclose(book->file);
    }
    arena_release(&book->arena);
}

static void write_line(struct reading *reading, const struct record *record)
{
    const char *settled_at = json_text_of(record->settlement, "settled_at");
    uint64_t settled_ns = 0;
    if (settled_at == NULL || !instant_parse(settled_at, &settled_ns) ||
        sao_paulo_day(settled_ns) != reading->day) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const char *cell = json_text_of(record->settlement, columns[i]);
        fprintf(reading->out, "%s%c", cell != NULL ? cell : "",
                i + 1 < COUNT_OF(columns) ? ',' : '\n');
    }
}

bool book_write_statement(const char *path, int32_t day, FILE *out, struct error *error)
{
    /* Whole or not at all: a statement that is cut short would condemn good credits. */
    char *text = NULL;
    size_t size = 0;
    struct reading reading = {fopen(path, "re"), path, write_line, .day = day};
    if (reading.file == NULL) {
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    }
    reading.out = open_memstream(&text, &size);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        fprintf(reading.out, "%s%c", columns[i], i + 1 < COUNT_OF(columns) ? ',' : '\n');
    }
    bool is_read = read_records(&reading, error);
    fclose(reading.out);
    fclose(reading.file);
    fwrite(text, 1, is_read ? size : 0, out);
    free(text);
    return is_read;
}
