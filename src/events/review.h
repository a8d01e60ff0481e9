/* What an operator does with dead letters: list them, look at one, and replay or discard it. */
#pragma once

#include <jansson.h>

#include "db/db.h"

enum review_end {
    REVIEW_DONE,
    REVIEW_NOT_FOUND,
    REVIEW_CLOSED,          /* It has been replayed or discarded already. */
    REVIEW_NOT_REPLAYED,    /* It stays open, and `refusal` says why. */
    REVIEW_DATABASE_FAILED, /* See db_error(). */
};

/* Oldest first. NULL text matches everything. */
struct review_filter {
    const char *state; /* open, replayed, discarded or all. */
    const char *source;
    const char *reason;
    const char *event_type;
    int64_t after; /* An earlier page's `next`, or 0. */
    int64_t limit;
};

/* The caller sets the first three. */
struct review {
    u128 id;
    const char *by;
    const char *note; /* Or NULL. */
    json_t *letter;   /* After REVIEW_DONE, the letter as it now is. The caller's to release. */
    struct error refusal;
};

/* {"dead_letters": [...], "next": ...}, or NULL if the database failed. */
json_t *review_list(struct db *db, const struct review_filter *filter);

/* Only this one gives the payload. */
enum review_end review_show(struct db *db, struct review *review);

enum review_end review_replay(struct db *db, struct review *review);
enum review_end review_discard(struct db *db, struct review *review);
