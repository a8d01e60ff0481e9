#include "money/listing.h"

#include <sodium.h>

#include "base/json.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000, FILE_MAX = 20000 };
enum { CURSOR_TEXT_BYTES = 44, BASE64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

static const char *text_of(const struct fields *query, const char *name)
{
    return json_text_of(query->object, name);
}

struct period period_of_day(int32_t day)
{
    return (struct period){sao_paulo_instant(day, 0), sao_paulo_instant(day + 1, 0)};
}

bool period_read_bound(const struct fields *query, const char *name, bool is_end, uint64_t *wall_ns)
{
    const char *text = text_of(query, name);
    int32_t day = 0;
    if (text != NULL && date_parse(text, &day)) {
        *wall_ns = sao_paulo_instant(day + is_end, 0);
        return true;
    }
    return text == NULL || instant_parse(text, wall_ns) ||
           fields_refuse(query, name,
                         "must be a date such as 2027-03-01, or an instant such as "
                         "2027-03-01T15:00:00Z");
}

bool period_read(struct period *period, const struct fields *query)
{
    *period = (struct period){0, PERIOD_NO_END_NS};
    return period_read_bound(query, "from", false, &period->from_ns) &&
           period_read_bound(query, "to", true, &period->until_ns) &&
           (period->from_ns < period->until_ns || fields_refuse(query, "to", "comes before from"));
}

bool listing_choice(const struct fields *query, const char *name, const char *const *words,
                    int *index)
{
    const char *text = text_of(query, name);
    if (text == NULL) {
        return true;
    }
    for (int i = 0; words[i] != NULL; i++) {
        if (strcmp(words[i], text) == 0) {
            *index = i;
            return true;
        }
    }
    struct buffer complaint = {0};
    for (int i = 0; words[i] != NULL; i++) {
        buffer_format(&complaint, "%s %s", i == 0 ? "must be one of:" : ",", words[i]);
    }
    fields_refuse(query, name, (const char *)complaint.data);
    buffer_release(&complaint);
    return false;
}

bool listing_flag(const struct fields *query, const char *name, int *flag)
{
    return listing_choice(query, name, (const char *[]){"false", "true", NULL}, flag);
}

static bool read_limit(struct listing *listing)
{
    const char *text = text_of(&listing->query, "limit");
    u128 limit = listing->format == LISTING_JSON ? PAGE_DEFAULT : PAGE_MAX;
    if (text != NULL &&
        (!u128_parse(text, strlen(text), &limit) || limit < 1 || limit > PAGE_MAX)) {
        return fields_refuse(&listing->query, "limit", "must be a whole number from 1 to 1000");
    }
    listing->limit = listing->format == LISTING_CSV ? FILE_MAX : (uint32_t)limit;
    return listing->format != LISTING_CSV || (text == NULL && !listing->resumes) ||
           fields_refuse(&listing->query, "format", "must be csv_pages to go with limit or after");
}

static bool read_cursor(struct listing *listing)
{
    const char *text = text_of(&listing->query, "after");
    size_t size = 0;
    listing->resumes = text != NULL;
    return text == NULL ||
           (sodium_base642bin((uint8_t *)&listing->after, sizeof listing->after, text, strlen(text),
                              NULL, &size, NULL, BASE64) == 0 &&
            size == sizeof listing->after && listing->after.wall_ns <= PERIOD_NO_END_NS) ||
           fields_refuse(&listing->query, "after", "must be the `next` of an earlier page");
}

/* A filter that a caller's program left empty must not widen the list to everybody's. */
static bool refuse_blanks(const struct fields *query)
{
    json_t *object = (json_t *)query->object;
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        const char *text = NULL;
        if (!fields_text(query, json_object_iter_key(at), REQUIRED, SIZE_MAX, &text)) {
            return false;
        }
    }
    return true;
}

bool listing_read(struct listing *listing, const json_t *parameters, struct denial *denial)
{
    static const char *const formats[] = {"json", "csv", "csv_pages", NULL};
    *listing = (struct listing){.query = {parameters, "", denial}};
    int format = LISTING_JSON;
    bool is_known = listing_choice(&listing->query, "format", formats, &format);
    listing->format = (enum listing_format)format;
    return is_known && read_cursor(listing) && read_limit(listing) &&
           refuse_blanks(&listing->query);
}

bool listing_query(struct db *db, struct db_rows *rows, const char *sql,
                   const struct db_value *values)
{
    struct db_transaction *transaction = db_begin(db);
    DB_QUEUE(transaction, NULL,
             "SELECT set_config(name, 'off', true) "
             "FROM unnest('{enable_seqscan, enable_bitmapscan, jit}'::text[]) AS name");
    bool is_read = db_query(transaction, rows, sql, values);
    db_rollback(transaction);
    return is_read;
}

uint32_t listing_take(struct listing *listing, const struct db_rows *rows)
{
    listing->has_more = rows->count > listing->limit;
    return listing->has_more ? listing->limit : rows->count;
}

void listing_begin(struct listing *listing, const char *name, const char *header)
{
    listing->heading = listing->header = header;
    if (listing->format == LISTING_JSON) {
        listing->items = json_array();
        listing->answer = json_pack("{s:o}", name, listing->items);
    } else if (listing->resumes) {
        listing->sheet = (struct sheet_writer){.output = &listing->text};
    } else {
        listing->sheet = sheet_write_header(&listing->text, header);
    }
}

void listing_add(struct listing *listing, json_t *item)
{
    json_array_append_new(listing->items, item);
}

/* `value` is NULL for a cell that has gone to the sheet. */
static void end_cell(struct listing *listing, json_t *value)
{
    size_t length = strcspn(listing->heading, ";");
    bool is_last = listing->heading[length] == '\0';
    if (value != NULL && listing->heading == listing->header) {
        listing->item = json_object();
        listing_add(listing, listing->item);
    }
    if (value != NULL) {
        json_object_setn_new_nocheck(listing->item, listing->heading, length, value);
    } else if (is_last) {
        sheet_end_row(&listing->sheet);
    }
    listing->heading = is_last ? listing->header : listing->heading + length + 1;
}

#define ADD_CELL(listing, value, write, make)                                                      \
    end_cell(listing, (listing)->format == LISTING_JSON ? make(value)                              \
                                                        : (write(&(listing)->sheet, value), NULL))

static json_t *text_or_null(const char *text)
{
    return text != NULL ? json_string(text) : json_null();
}

void listing_text(struct listing *listing, const char *text)
{
    ADD_CELL(listing, text, sheet_write_text, text_or_null);
}

void listing_id(struct listing *listing, u128 id)
{
    char text[UUID_TEXT_BYTES];
    id_to_text(id, text);
    listing_text(listing, id != 0 ? text : NULL);
}

void listing_number(struct listing *listing, int64_t number)
{
    ADD_CELL(listing, number, sheet_write_number, json_integer);
}

void listing_amount(struct listing *listing, int64_t units)
{
    ADD_CELL(listing, units, sheet_write_amount, listing_json_amount);
}

void listing_instant(struct listing *listing, uint64_t wall_ns)
{
    ADD_CELL(listing, wall_ns, sheet_write_instant, listing_json_instant);
}

void listing_date(struct listing *listing, int32_t day)
{
    ADD_CELL(listing, day, sheet_write_date, listing_json_date);
}

bool listing_end(struct listing *listing, json_t *members)
{
    if (members != NULL && listing->format == LISTING_JSON) {
        json_object_update(listing->answer, members);
    }
    json_decref(members);
    if (listing->format == LISTING_CSV) {
        return !listing->has_more ||
               deny(listing->query.denial, 422, "too_large_for_one_file",
                    "this has more than %d items: ask for less, or use format=csv_pages", FILE_MAX);
    }
    if (listing->format == LISTING_CSV_PAGES) {
        *buffer_reserve(&listing->text, 1) = '\0';
        listing->answer = json_pack("{s:s}", "csv", (const char *)listing->text.data);
        listing->text.size = 0;
    }
    char next[CURSOR_TEXT_BYTES];
    sodium_bin2base64(next, sizeof next, (const uint8_t *)&listing->next, sizeof listing->next,
                      BASE64);
    json_object_set_new(listing->answer, "next", text_or_null(listing->has_more ? next : NULL));
    json_append(&listing->text, listing->answer);
    buffer_append_text(&listing->text, "\n");
    json_decref(listing->answer);
    return true;
}

const char *listing_content_type(const struct listing *listing)
{
    return listing->format == LISTING_CSV ? "text/csv; charset=utf-8" : "application/json";
}

json_t *listing_json_amount(int64_t units)
{
    char text[AMOUNT_TEXT_BYTES];
    amount_format(units, text);
    return json_string(text);
}

json_t *listing_json_instant(uint64_t wall_ns)
{
    char text[INSTANT_TEXT_BYTES];
    instant_format(wall_ns, text);
    return json_string(text);
}

json_t *listing_json_date(int32_t day)
{
    char text[DATE_TEXT_BYTES];
    date_format(day, text);
    return json_string(text);
}

json_t *listing_json_id(u128 id)
{
    char text[UUID_TEXT_BYTES];
    id_to_text(id, text);
    return text_or_null(id != 0 ? text : NULL);
}

json_t *listing_json_payment(const struct payment *payment)
{
    struct buffer text = {0};
    payment_describe(&text, payment, NULL);
    json_t *value = json_loadb((const char *)text.data, text.size, 0, NULL);
    buffer_release(&text);
    return value;
}
