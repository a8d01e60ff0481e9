/* Matches an upload: its lines against the records, then the day's postings against every
 * statement that counts. */
#pragma once

#include "money/reconcile/progress.h"

enum { MATCHING_SAMPLES_MAX = 100 };

/* An upload that is being matched. Set `upload` and zero the rest. It may start again at any time.
 */
struct matching {
    u128 upload;
    enum { MATCHING_NEW, MATCHING_OLD_FINDINGS, MATCHING_LINES, MATCHING_RECORDS } phase;
    int32_t day;
    bool is_dry_run;
    uint64_t as_of_ns;

    /* What was booked outside this may belong to a day that has no statement yet. */
    uint64_t judged_from_ns, judged_until_ns;

    int64_t after; /* A finding's number, or a line's. */
    uint64_t booked_through_ns;
    u128 posting_through;

    int64_t checked, matched, straddling;
    struct {
        int64_t count, amount;
    } in, out;
    int64_t counts[FINDING_KIND_COUNT];
    uint32_t sample_count;
    struct matching_sample {
        enum finding_kind kind;
        u128 payment_id;
        int64_t difference;
        char rail_id[36];
    } samples[MATCHING_SAMPLES_MAX];
};

enum step_result matching_step(struct check *check, struct matching *matching);

/* Queues how far it has come or, once it is done, its summary. */
void matching_save(struct db_transaction *transaction, const struct matching *matching,
                   bool is_done, uint64_t now_ns);

/* Finds again what is wrong with these payments, by the statements that count. */
bool matching_judge(struct check *check, struct db_array *payment_ids);
