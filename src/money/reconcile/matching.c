#include "money/reconcile/matching.h"

#include <sql.h>

#include "base/clock.h"
#include "brazil/calendar.h"
#include "money/ids.h"
#include "money/listing.h"
#include "money/reconcile/recheck.h"

/* How far the rail's time for a settlement may be from ours, on the other side of midnight. */
#define MIDNIGHT_MARGIN_NS (600 * NS_PER_S)

/* Of lastro.judge_settlements(). */
enum column { PAYMENT, KIND, ACCOUNT, DIFFERENCE, RAIL_ID, CREATED_AT, DETAILS };

static bool judge(const struct check *check, struct db_array *payment_ids, u128 trial,
                  struct db_rows *rows)
{
    return CHECK_READ(check, rows, "SELECT * FROM lastro.judge_settlements($1, $2)",
                      DB_UUIDS(payment_ids), DB_ID(trial));
}

static struct finding read_finding(const struct db_rows *rows, uint32_t row)
{
    return (struct finding){
        .kind = finding_find_kind(db_text(rows, row, KIND)),
        .subject = db_id(rows, row, PAYMENT),
        .debit = CHART_RESERVE,
        .credit = db_integer(rows, row, ACCOUNT),
        .amount = db_integer(rows, row, DIFFERENCE),
        .rail_id = db_text(rows, row, RAIL_ID),
    };
}

bool matching_judge(struct check *check, struct db_array *payment_ids)
{
    struct db_rows rows;
    bool answered = judge(check, payment_ids, 0, &rows);
    for (uint32_t row = 0; answered && row < rows.count; row++) {
        check_find(check, read_finding(&rows, row));
    }
    return answered;
}

static void report(struct check *check, struct matching *matching, struct finding finding)
{
    matching->counts[finding.kind]++;
    if (matching->sample_count < MATCHING_SAMPLES_MAX) {
        struct matching_sample *sample = &matching->samples[matching->sample_count++];
        *sample = (struct matching_sample){finding.kind, finding.subject, finding.amount, ""};
        snprintf(sample->rail_id, sizeof sample->rail_id, "%s",
                 finding.rail_id != NULL ? finding.rail_id : "");
    }
    if (!matching->is_dry_run) {
        check_find(check, finding);
    }
}

static enum step_result begin(const struct check *check, struct matching *matching)
{
    struct db_rows rows;
    if (!CHECK_READ(check, &rows, sql_money_reconcile_upload_terms, DB_ID(matching->upload))) {
        return STEP_FAILED;
    }
    matching->day = (int32_t)db_integer(&rows, 0, 0);
    matching->is_dry_run = db_boolean(&rows, 0, 1);
    matching->as_of_ns = db_time_ns(&rows, 0, 2);
    uint64_t start_ns = sao_paulo_instant(matching->day, 0);
    uint64_t end_ns = sao_paulo_instant(matching->day + 1, 0);
    bool has_eve = db_boolean(&rows, 0, 3);
    bool has_morrow = db_boolean(&rows, 0, 4);
    matching->judged_from_ns =
        has_eve ? start_ns - MIDNIGHT_MARGIN_NS : start_ns + MIDNIGHT_MARGIN_NS;
    matching->judged_until_ns = matching->as_of_ns != 0 ? matching->as_of_ns
                                : has_morrow            ? end_ns + MIDNIGHT_MARGIN_NS
                                                        : end_ns - MIDNIGHT_MARGIN_NS;
    matching->booked_through_ns = has_eve ? matching->judged_from_ns : start_ns;
    return STEP_DONE;
}

static enum step_result match_lines(struct check *check, struct matching *matching)
{
    struct db_rows lines;
    struct db_rows rows;
    if (!CHECK_READ(check, &lines,
                    "SELECT payment, line, amount FROM lastro.statement_lines "
                    "WHERE upload = $1 AND line > $2 ORDER BY line LIMIT $3",
                    DB_ID(matching->upload), DB_INTEGER(matching->after),
                    DB_INTEGER(check->page))) {
        return STEP_FAILED;
    }
    struct db_array ids = {0};
    for (uint32_t row = 0; row < lines.count; row++) {
        int64_t amount = db_integer(&lines, row, 2);
        __typeof__(matching->in) *total = amount > 0 ? &matching->in : &matching->out;
        total->count++;
        total->amount = finding_clamp(total->amount + (amount > 0 ? amount : -amount));
        db_array_add_id(&ids, db_id(&lines, row, 0));
        matching->after = db_integer(&lines, row, 1);
    }
    bool answered = judge(check, &ids, matching->upload, &rows);
    db_array_release(&ids);
    if (!answered) {
        return STEP_FAILED;
    }
    for (uint32_t row = 0; row < rows.count; row++) {
        report(check, matching, read_finding(&rows, row));
    }
    matching->checked += lines.count;
    matching->matched += lines.count - rows.count;
    return lines.count < check->page ? STEP_DONE : STEP_MORE;
}

/* Whether the rail may have settled it before the day, and told us late. */
static bool may_be_earlier(const struct matching *matching, const struct db_rows *rows,
                           uint32_t row)
{
    uint64_t start_ns = sao_paulo_instant(matching->day, 0);
    if (matching->judged_from_ns < start_ns) {
        return false;
    }
    json_t *details = json_loads(db_text(rows, row, DETAILS), 0, NULL);
    const char *text = json_string_value(json_object_get(details, "settled_at"));
    uint64_t settled_ns = 0;
    bool was_told = text != NULL && instant_parse(text, &settled_ns) &&
                    sao_paulo_day(settled_ns) == matching->day - 1;
    /* One that was adopted after a restore is older than its record. */
    uint64_t created_ns = json_object_get(details, "recovered") != NULL
                              ? id_time_ns(db_id(rows, row, PAYMENT))
                              : db_time_ns(rows, row, CREATED_AT);
    json_decref(details);
    return was_told || created_ns < start_ns;
}

static enum step_result match_records(struct check *check, struct matching *matching)
{
    uint64_t end_ns = sao_paulo_instant(matching->day + 1, 0);
    if (matching->as_of_ns != 0 || matching->judged_until_ns > end_ns) {
        end_ns = matching->judged_until_ns;
    }
    struct db_rows postings;
    struct db_rows rows;
    if (!CHECK_READ(check, &postings, sql_money_reconcile_rail_postings,
                    DB_TIME(matching->booked_through_ns), DB_ID(matching->posting_through),
                    DB_TIME(end_ns), DB_INTEGER(check->page))) {
        return STEP_FAILED;
    }
    struct db_array ids = {0};
    struct map straddlers = {0};
    for (uint32_t row = 0; row < postings.count; row++) {
        uint64_t booked_ns = matching->booked_through_ns = db_time_ns(&postings, row, 1);
        matching->posting_through = db_id(&postings, row, 2);
        if (db_boolean(&postings, row, 3)) {
            db_array_add_id(&ids, db_id(&postings, row, 0));
        }
        if (booked_ns < matching->judged_from_ns || booked_ns >= matching->judged_until_ns) {
            map_put(&straddlers, &check->arena, db_id(&postings, row, 0), check);
        }
    }
    bool answered = judge(check, &ids, matching->upload, &rows);
    db_array_release(&ids);
    for (uint32_t row = 0; answered && row < rows.count; row++) {
        struct finding finding = read_finding(&rows, row);
        if (finding.kind != FINDING_UNSETTLED_CREDIT && finding.kind != FINDING_UNSETTLED_PAYMENT) {
            continue; /* It has a line, which speaks for it. */
        }
        if (map_find(&straddlers, finding.subject) != NULL ||
            may_be_earlier(matching, &rows, row)) {
            matching->straddling++;
        } else {
            report(check, matching, finding);
        }
    }
    matching->checked += postings.count;
    return !answered ? STEP_FAILED : postings.count < check->page ? STEP_DONE : STEP_MORE;
}

static enum step_result run_phase(struct check *check, struct matching *matching)
{
    switch (matching->phase) {
    case MATCHING_NEW:
        return begin(check, matching);
    case MATCHING_OLD_FINDINGS:
        return matching->is_dry_run ? STEP_DONE : recheck_findings(check, &matching->after, true);
    case MATCHING_LINES:
        return match_lines(check, matching);
    default:
        return match_records(check, matching);
    }
}

enum step_result matching_step(struct check *check, struct matching *matching)
{
    enum step_result result = run_phase(check, matching);
    if (result != STEP_DONE || matching->phase == MATCHING_RECORDS) {
        return result;
    }
    matching->phase++;
    matching->after = 0;
    return STEP_MORE;
}

static json_t *summarise(const struct matching *matching)
{
    json_t *differences = json_object();
    bool agrees = true;
    for (enum finding_kind kind = FINDING_UNSETTLED_CREDIT; kind < FINDING_KIND_COUNT; kind++) {
        json_object_set_new(differences, finding_kind_name(kind),
                            json_integer(matching->counts[kind]));
        agrees &= matching->counts[kind] == 0;
    }
    json_t *samples = json_array();
    for (uint32_t i = 0; i < matching->sample_count; i++) {
        const struct matching_sample *sample = &matching->samples[i];
        json_array_append_new(
            samples, json_pack("{s:s, s:o, s:s*, s:o}", "kind", finding_kind_name(sample->kind),
                               "payment_id", listing_json_id(sample->payment_id), "rail_id",
                               sample->rail_id[0] != '\0' ? sample->rail_id : NULL, "difference",
                               listing_json_amount(sample->difference)));
    }
    return json_pack(
        "{s:b, s:o*, s:{s:I, s:o}, s:{s:I, s:o}, s:I, s:I, s:o, s:o}", "agrees", agrees, "as_of",
        matching->as_of_ns != 0 ? listing_json_instant(matching->as_of_ns) : NULL, "in", "count",
        (json_int_t)matching->in.count, "amount", listing_json_amount(matching->in.amount), "out",
        "count", (json_int_t)matching->out.count, "amount",
        listing_json_amount(matching->out.amount), "matched", (json_int_t)matching->matched,
        "straddling", (json_int_t)matching->straddling, "differences", differences,
        "first_differences", samples);
}

void matching_save(struct db_transaction *transaction, const struct matching *matching,
                   bool is_done, uint64_t now_ns)
{
    json_t *summary = is_done ? summarise(matching) : NULL;
    char *text = json_dumps(summary, JSON_COMPACT);
    DB_QUEUE(transaction, NULL, sql_money_reconcile_save_matching, DB_ID(matching->upload),
             DB_INTEGER(matching->checked), DB_TEXT(text), DB_TIME(now_ns));
    free(text);
    json_decref(summary);
}
