/* The secondary index of a log: which records have a given value in a given field.
 *
 * A field and its value hash to a term; a term and a record's timestamp make a posting. Putting
 * each posting in its place in one tree would cost a page apiece. So the log is indexed a stretch
 * at a time, as a sorted run that is written once and in order, and INDEX_FANOUT runs are merged
 * into one on the next level, a little with each commit. A search visits a number of runs that is
 * logarithmic in the log's length, and then the log's short unindexed tail. Terms can collide, so
 * a posting only names a record to examine. */
#pragma once

#include "ledger/embedded/table.h"

/* The fields that queries select by. Accounts have no debit and credit. */
enum index_field {
    FIELD_DEBIT_ACCOUNT,
    FIELD_CREDIT_ACCOUNT,
    FIELD_USER_DATA_128,
    FIELD_USER_DATA_64,
    FIELD_USER_DATA_32,
    FIELD_LEDGER,
    FIELD_CODE,
    FIELD_COUNT,
};

/* A record's or a filter's values. Zero is never indexed, because a filter means "any" by it. */
struct index_values {
    u128 of[FIELD_COUNT];
};

struct index_values index_values_of(struct transaction *transaction, enum book book,
                                    struct row record);

/* Indexes what is new in the log, if that is at least `run_records`. */
void index_update(struct transaction *transaction, enum book book, uint64_t run_records);

/* A search for one term in one run. Set the first two members and zero the rest. */
struct index_cursor {
    uint64_t run;
    uint64_t term;
    struct row chunk;
};

uint64_t index_term(enum index_field field, u128 value);

/* How many runs are in use. Each covers a later stretch of the log than the one before it. */
uint64_t index_run_count(const struct transaction *transaction, enum book book);
uint64_t index_run_at(const struct transaction *transaction, enum book book, uint64_t position);

/* The term's nearest timestamp at or after `from` (if `reversed`, at or before it), or 0. Only in
 * a transaction that does not write. */
uint64_t index_seek(struct transaction *transaction, struct index_cursor *cursor, uint64_t from,
                    bool reversed);
