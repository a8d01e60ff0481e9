/* Gathers what a step of reconciliation finds and disproves, and stores that in one transaction. */
#pragma once

#include "money/reconcile/finding.h"

/* One bounded piece of checking, and what came of it. Set the first three, and zero the rest. */
struct check {
    const struct money *money;
    struct db *db;
    uint32_t page; /* How many items to take. */
    struct arena arena;
    struct buffer found, gone; /* Findings that hold, and that do not. */
};

static inline struct bridge_terms check_terms(const struct check *check)
{
    return (struct bridge_terms){db_deadline_ns(check->db), .bulk = true};
}

/* As DB_READ, along indexes. Tables here grow faster than their statistics, and a page that is cut
 * from a sorted scan costs as much as all the pages after it. */
#define CHECK_READ(check, rows, ...) check_read(check, rows, DB_STATEMENT(__VA_ARGS__, {0}))
bool check_read(const struct check *check, struct db_rows *rows, const char *sql,
                const struct db_value *values);

/* Either may be repeated, and the second may name what was never found. */
void check_find(struct check *check, struct finding finding);
void check_close(struct check *check, enum finding_kind kind, u128 subject);

/* For one that may withhold money. */
void check_close_stored(struct check *check, const struct finding *finding);

const struct finding *check_findings(const struct check *check, uint32_t *count);

/* Stores what was found and closed, with the alerts and the amounts withheld or released, in one
 * transaction. `also`, unless NULL, adds the caller's statements to it. */
bool check_commit(struct check *check, void (*also)(struct db_transaction *, void *context),
                  void *context);

void check_release(struct check *check);
