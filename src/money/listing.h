/* One page of a list, as JSON or as CSV: its limit, cursor and period, and the writing of rows. */
#pragma once

#include "brazil/sheet.h"
#include "money/fields.h"
#include "money/payment.h"

/* What a route that has these adds to its query parameters. */
#define LISTING_QUERY "limit after"
#define LISTING_SHEET_QUERY LISTING_QUERY " format"

enum listing_format {
    LISTING_JSON,
    LISTING_CSV,       /* The whole list, or a refusal: a file is never cut short. */
    LISTING_CSV_PAGES, /* {"csv", "next"}: pieces that make that same file, of any size. */
};

/* Where a page ended. Each list uses the members that its order needs. */
struct cursor {
    u128 id;
    uint64_t wall_ns;
    int64_t number;
};

struct listing {
    struct fields query; /* The call's parameters, which are all strings. */
    enum listing_format format;
    uint32_t limit;
    bool resumes;
    struct cursor after; /* Zero unless it resumes. */

    /* The lister sets these two. */
    bool has_more;
    struct cursor next;

    struct buffer text; /* The answer, once it has ended. The caller releases it. */
    struct sheet_writer sheet;
    const char *heading; /* That of the next cell. */
    const char *header;
    json_t *answer, *items, *item;
};

/* From `from` and before `until`. */
struct period {
    uint64_t from_ns, until_ns;
};

/* Later than anything that is recorded. */
#define PERIOD_NO_END_NS (UINT64_C(9000000000) * 1000000000)

struct period period_of_day(int32_t day);

/* A parameter that is an instant, or a day in São Paulo, which stands for its start or its end.
 * Leaves `*wall_ns` alone if it is absent. */
bool period_read_bound(const struct fields *query, const char *name, bool is_end,
                       uint64_t *wall_ns);

/* From the parameters `from` and `to`, either of which may be absent. */
bool period_read(struct period *period, const struct fields *query);

/* Reads `limit`, `after` and `format`, and refuses any parameter that is blank. */
bool listing_read(struct listing *listing, const json_t *parameters, struct denial *denial);

/* A parameter that must be one of `words`, which end with NULL. Leaves `*index` alone if absent. */
bool listing_choice(const struct fields *query, const char *name, const char *const *words,
                    int *index);

/* "true" or "false", as 1 or 0. */
bool listing_flag(const struct fields *query, const char *name, int *flag);

/* As DB_READ, for a page: it walks an index in order and stops, even while a table that has grown
 * fast has no statistics to tell the planner so. */
#define LISTING_READ(db, rows, ...) listing_query(db, rows, DB_STATEMENT(__VA_ARGS__, {0}))
bool listing_query(struct db *db, struct db_rows *rows, const char *sql,
                   const struct db_value *values);

/* For rows that were asked for with a limit of one more: how many belong to the page. */
uint32_t listing_take(struct listing *listing, const struct db_rows *rows);

/* Begins the list `name`, which must then be ended. `header` is static and names the cells of a
 * row, such as "day;amount": it may be NULL for a list that is only JSON. */
void listing_begin(struct listing *listing, const char *name, const char *header);

/* The cells of a row, in order. NULL and a zero id are empty cells. */
void listing_text(struct listing *listing, const char *text);
void listing_id(struct listing *listing, u128 id);
void listing_number(struct listing *listing, int64_t number);
void listing_amount(struct listing *listing, int64_t units);
void listing_instant(struct listing *listing, uint64_t wall_ns);
void listing_date(struct listing *listing, int32_t day);

/* Instead of cells: a whole row of JSON. Takes the reference. */
void listing_add(struct listing *listing, json_t *item);

/* Leaves the answer in `text`. `members`, which may be NULL, go beside the list in JSON: it takes
 * that reference. */
bool listing_end(struct listing *listing, json_t *members);

const char *listing_content_type(const struct listing *listing);

/* New values, as the API shows them. A zero id is null. */
json_t *listing_json_amount(int64_t units);
json_t *listing_json_instant(uint64_t wall_ns);
json_t *listing_json_date(int32_t day);
json_t *listing_json_id(u128 id);
json_t *listing_json_payment(const struct payment *payment);
