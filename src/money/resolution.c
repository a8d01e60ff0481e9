#include "money/resolution.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "money/ids.h"
#include "money/listing.h"
#include "money/schedule.h"

/* A payment's look-ups have its id with a slot that counts them. One on its own has slot zero. */
struct answer {
    struct errand errand;
    u128 lookup_id;
    bool is_found;
    struct key_finding finding;
    struct map *lookups, *used;
};

bool resolution_is_needed(const json_t *details)
{
    return json_object_get(details, "pix_key") != NULL ||
           json_object_get(details, "brcode_url") != NULL;
}

static u128 lookup_id_of(const json_t *details)
{
    u128 id = 0;
    return id_parse(json_text_of(details, "lookup_id"), &id) ? id : 0;
}

void resolution_start(struct desk *desk, struct payment *payment)
{
    json_t *details = json_loads(payment->details, 0, NULL);
    u128 lookup_id = payment->id | ((lookup_id_of(details) & ID_SLOT_MASK) % ID_SLOT_MASK + 1);
    struct initiation initiation;
    initiation_recall(&initiation, details);
    json_object_set_new(details, "lookup_id", listing_json_id(lookup_id));
    desk_set_details(desk, payment, details);
    payment->reason = NULL;
    payment->due_ns = desk->now_ns + desk->money->settings->key_lookup_timeout_ms * NS_PER_MS;
    desk_move(desk, payment, PAYMENT_RESOLVING);
    lookup_ask_connector(desk, lookup_id, payment->id, &initiation, payment->wallet);
}

/* The one end of a `resolving` payment that is not sent: it fails, with the denial's code as its
 * reason, unless it is a schedule that survives. */
static void give_up(struct desk *desk, struct payment *payment, const struct denial *denial)
{
    if (schedule_survives_denial(desk, payment, denial)) {
        return;
    }
    payment->reason = denial->code;
    payment->due_ns = 0;
    desk_move(desk, payment, PAYMENT_FAILED);
}

void resolution_expire(struct desk *desk, struct payment *payment)
{
    struct denial denial;
    deny(&denial, 503, "key_lookup_timeout", "the connector did not say in time whose the key is");
    give_up(desk, payment, &denial);
}

void resolution_describe(json_t *details, const struct initiation *initiation,
                         const struct party *creditor, uint64_t resolved_ns)
{
    initiation_describe(initiation, details);
    json_object_set_new(details, "creditor", party_describe(creditor));
    json_object_set_new(details, "resolved_at", listing_json_instant(resolved_ns));
}

/* Two transactions that both find one unused meet in the unique index, and the loser runs again. */
struct map *resolution_find_used(struct desk *desk, struct db_array *end_to_end_ids)
{
    struct map *used = arena_allocate_zeroed(desk->arena, sizeof *used);
    struct db_rows rows = {0};
    if (end_to_end_ids->count > 0) {
        DB_QUERY(desk->transaction, &rows, "SELECT * FROM lastro.find_used_rail_ids($1)",
                 DB_TEXTS(end_to_end_ids));
    }
    db_array_release(end_to_end_ids);
    for (uint32_t row = 0; row < rows.count; row++) {
        map_put(used, desk->arena, id_hash("", db_text(&rows, row, 0)), used);
    }
    return used;
}

bool resolution_send(struct desk *desk, struct payment *payment, const struct party *creditor,
                     const char *end_to_end_id, struct map *used, json_t *details,
                     struct denial *denial)
{
    u128 hash = id_hash("", end_to_end_id);
    if (map_find(used, hash) != NULL) {
        json_decref(details);
        return deny(denial, 422, "end_to_end_id_used",
                    "another payment has used this look-up's EndToEndId: make another look-up");
    }
    payment->rail_id = end_to_end_id;
    if (!schedule_or_send(desk, payment, creditor, details, denial)) {
        payment->rail_id = NULL;
        return false;
    }
    map_put(used, desk->arena, hash, used);
    return true;
}

static struct answer *answer_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct answer, errand);
}

/* Zero for a look-up on its own. */
static u128 payment_id_of(const struct answer *answer)
{
    return (answer->lookup_id & ID_SLOT_MASK) != 0 ? answer->lookup_id & ~(u128)ID_SLOT_MASK : 0;
}

static bool read_answer(struct inbox_message *message, struct arena *arena, void *money)
{
    (void)money;
    struct answer *answer = arena_allocate_zeroed(arena, sizeof *answer);
    struct fields fields = {message->json, "", &answer->errand.denial};
    answer->is_found = strcmp(message->event, "key.resolved") == 0;
    message->state = &answer->errand;
    return (fields_id(&fields, "lookup_id", REQUIRED, &answer->lookup_id) &&
            (!answer->is_found || key_finding_read(&answer->finding, &fields))) ||
           flow_fail_message(message, &answer->errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct answer *answer = answer_of(errand);
    if (payment_id_of(answer) != 0) {
        desk_want(desk, DESK_PAYMENT_ID, payment_id_of(answer));
        desk_want(desk, DESK_WALLET_ACCOUNT, party_account(&answer->finding.creditor));
    }
}

static void study(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct db_array lookup_ids = {0};
    struct db_array end_to_end_ids = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct answer *answer = answer_of(errands[i]);
        if (payment_id_of(answer) == 0) {
            db_array_add_id(&lookup_ids, answer->lookup_id);
        } else if (answer->is_found) {
            db_array_add_text(&end_to_end_ids, answer->finding.end_to_end_id);
        }
    }
    struct map *lookups = arena_allocate_zeroed(desk->arena, sizeof *lookups);
    struct map *used = resolution_find_used(desk, &end_to_end_ids);
    lookup_load(desk, &lookup_ids, true, lookups);
    for (uint32_t i = 0; i < count; i++) {
        answer_of(errands[i])->lookups = lookups;
        answer_of(errands[i])->used = used;
    }
}

static bool check_creditor(struct desk *desk, const json_t *details, const struct party *found,
                           struct denial *denial)
{
    struct party expected;
    party_recall(&expected, json_object_get(details, "creditor"), desk->arena);
    if (json_object_get(details, "resolved_at") != NULL) {
        return strcmp(expected.tax_id, found->tax_id) == 0 ||
               deny(denial, 422, "creditor_mismatch", "the key now has another holder");
    }
    return party_check_claims(&expected, found, denial);
}

static bool resume(struct desk *desk, const struct answer *answer, struct payment *payment,
                   json_t *details, struct denial *denial)
{
    const struct key_finding *finding = &answer->finding;
    struct initiation initiation;
    if (!answer->is_found) {
        return deny(denial, 422, "key_not_found", "the key or code is not registered");
    }
    initiation_recall(&initiation, details);
    if (!initiation_complete(&initiation, finding, denial) ||
        !check_creditor(desk, details, &finding->creditor, denial) ||
        !initiation_fix_amount(&initiation, &payment->amount, denial)) {
        return false;
    }
    resolution_describe(details, &initiation, &finding->creditor, desk->now_ns);
    desk_set_details(desk, payment, json_incref(details));
    return resolution_send(desk, payment, &finding->creditor, finding->end_to_end_id, answer->used,
                           json_incref(details), denial);
}

static void decide_for_payment(struct desk *desk, struct answer *answer, struct payment *payment)
{
    json_t *details = json_loads(payment->details, 0, NULL);
    struct denial denial;
    if (payment->state != PAYMENT_RESOLVING || lookup_id_of(details) != answer->lookup_id) {
        answer->errand.is_repeat = true;
    } else if (payment->due_ns <= desk->now_ns) {
        resolution_expire(desk, payment); /* Recovery has yet to, as after an outage. */
    } else if (resume(desk, answer, payment, details, &denial)) {
        answer->errand.payment = payment;
    } else {
        give_up(desk, payment, &denial);
    }
    json_decref(details);
}

/* The first answer stands, unless it comes too late. */
static void decide(struct desk *desk, struct errand *errand)
{
    struct answer *answer = answer_of(errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, payment_id_of(answer));
    struct lookup *lookup = map_find(answer->lookups, answer->lookup_id);
    if (payment != NULL) {
        decide_for_payment(desk, answer, payment);
    } else if (lookup == NULL) {
        deny(&errand->denial, 422, "unknown_lookup", "no look-up has this id");
    } else if (lookup_is_waiting(lookup, desk->now_ns)) {
        lookup_conclude(desk, lookup, answer->is_found ? &answer->finding : NULL);
    } else {
        errand->is_repeat = true;
    }
}

static bool apply(struct inbox_batch *batch, void *money)
{
    static const struct flow flow = {.ask = ask, .study = study, .decide = decide};
    return flow_apply_messages(money, &flow, batch);
}

void resolution_add_handlers(struct inbox *inbox, struct money *money)
{
    static const char *const events[] = {"key.resolved", "key.not_found"};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        inbox_add_handler(
            inbox, &(struct inbox_handler){events[i], "lookup_id", read_answer, apply, money});
    }
}
