#include "cli/simulate/rail.h"

#include "base/log.h"
#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "brazil/end_to_end.h"
#include "brazil/identity.h"
#include "db/values.h"
#include "money/credit.h"

enum { RETURNABLE_MAX = 256 };

enum fate { FATE_SETTLED, FATE_REJECTED, FATE_LOST, FATE_STUCK };

static const char *const pix_reasons[] = {"AC03", "AC06", "AC07", "AB03", "BE01"};

static bool happens(struct random *random, uint64_t percent)
{
    return random_below(random, 100) < percent;
}

static void note_delivery(void *context, uint64_t number, long status, const json_t *answer)
{
    struct rail *rail = context;
    if (status != 200) {
        LOG(LOG_ERROR, "simulator_message_refused", LOG_TEXT("code", text_of(answer, "code")),
            LOG_TEXT("dead_letter_id", text_of(answer, "dead_letter_id")));
        world_count(rail->world, "dead_letters");
    }
    if (number != 0) {
        book_note_delivery(&rail->book, number);
    }
}

/* Each copy has a delay of its own, which is what reorders them. */
static void send_message(void *context, uint64_t number, const json_t *message)
{
    struct rail *rail = context;
    const struct settings *settings = rail->world->settings;
    struct random *random = &rail->whims;
    for (int copies = 1 + happens(random, settings->duplicate_percent); copies > 0; copies--) {
        struct parcel parcel = {.delay_ms = random_below(random, settings->delay_ms + 1),
                                .done = note_delivery,
                                .context = rail,
                                .tag = number};
        courier_send(rail->world->courier, &parcel, message);
    }
}

void rail_record(struct rail *rail, struct book_entry entry)
{
    uint64_t number = book_add(&rail->book, &entry);
    if (entry.message != NULL) {
        world_count(rail->world, text_of(entry.message, "event"));
    }
    if (number != 0) {
        send_message(rail, number, entry.message);
    }
    json_decref(entry.message);
    json_decref(entry.settlement);
}

json_t *rail_new_pix_id(struct rail *rail, char prefix, const char *ispb)
{
    char id[END_TO_END_BYTES];
    end_to_end_make(prefix, ispb, world_now_ns(rail->world), world_unique(rail->world), id);
    return json_string(id);
}

json_t *rail_new_control_number(struct rail *rail)
{
    struct civil_date date = date_to_civil(sao_paulo_day(world_now_ns(rail->world)));
    return json_sprintf("STR%04d%02d%02d%016llX", date.year, date.month, date.day_of_month,
                        (unsigned long long)world_unique(rail->world));
}

/* From a message that names what was settled. `payment_id` is NULL for money in. */
static json_t *describe_settlement(const struct rail *rail, const json_t *message,
                                   const char *payment_id)
{
    char now[INSTANT_TEXT_BYTES];
    instant_format(world_now_ns(rail->world), now);
    bool is_ted = json_object_get(message, "control_number") != NULL;
    const char *name =
        json_object_get(message, "return_id") != NULL ? "return_id" : "end_to_end_id";
    return json_pack("{s:s, s:s*, s:s, s:s, s:s, s:s}", "rail_id",
                     text_of(message, is_ted ? "control_number" : name), "payment_id", payment_id,
                     "direction", payment_id != NULL ? "out" : "in", "kind", is_ted ? "ted" : "pix",
                     "amount", text_of(message, "amount"), "settled_at", now);
}

void rail_settle_incoming(struct rail *rail, const char *id, json_t *message)
{
    rail_record(rail, (struct book_entry){id, message,
                                          .settlement = describe_settlement(rail, message, NULL)});
}

static json_t *make_verdict(const char *event, const char *payment_id, const char *reason)
{
    return json_pack("{s:s, s:s, s:s*}", "event", event, "payment_id", payment_id, "reason",
                     reason);
}

/* Whether the id has been decided, in which case its verdict is told again. */
static bool repeat_verdict(struct rail *rail, const char *payment_id)
{
    json_t *verdict = book_recall(&rail->book, payment_id);
    if (json_is_object(verdict)) {
        world_count(rail->world, "verdicts_repeated");
        send_message(rail, 0, verdict);
    }
    json_decref(verdict);
    return verdict != NULL;
}

static enum fate choose_fate(const struct settings *settings, struct random *dice)
{
    bool is_stuck = happens(dice, settings->stuck_percent);
    bool is_lost = happens(dice, settings->lost_percent);
    bool is_rejected = happens(dice, settings->reject_percent);
    return is_stuck ? FATE_STUCK : is_lost ? FATE_LOST : is_rejected ? FATE_REJECTED : FATE_SETTLED;
}

static void settle(struct rail *rail, json_t *request, bool is_pix, struct book_entry *entry)
{
    entry->message = make_verdict("payment.settled", entry->id, NULL);
    json_object_set(entry->message, "amount", json_object_get(request, "amount"));
    json_object_set_new(entry->message, is_pix ? "end_to_end_id" : "control_number",
                        is_pix ? json_string(text_of(request, "end_to_end_id"))
                               : rail_new_control_number(rail));
    entry->settlement = describe_settlement(rail, entry->message, entry->id);
    if (json_object_get(request, "return_reason") == NULL &&
        json_array_size(rail->returnable) < RETURNABLE_MAX) {
        json_array_append(rail->returnable, request);
    }
}

static void take_payment(struct rail *rail, json_t *request)
{
    const struct settings *settings = rail->world->settings;
    struct book_entry entry = {.id = text_of(request, "payment_id")};
    if (repeat_verdict(rail, entry.id)) {
        return;
    }
    struct random dice = world_dice(rail->world, entry.id);
    enum fate fate = choose_fate(settings, &dice);
    if (fate == FATE_LOST || fate == FATE_STUCK) {
        world_count(rail->world, "requests_ignored");
        return;
    }
    int64_t units = 0;
    bool is_pix = strcmp(text_of(request, "event"), "payment_request") == 0;
    const char *rail_id = text_of(request, "end_to_end_id");
    if (!amount_parse(text_of(request, "amount"), &units) ||
        (is_pix && !credit_is_rail_id(PAYMENT_PIX, rail_id))) {
        entry.message = make_verdict("payment.rejected", entry.id, "malformed_request");
    } else if (fate == FATE_REJECTED) {
        const char *reason = pix_reasons[random_below(&dice, COUNT_OF(pix_reasons))];
        entry.message = make_verdict("payment.rejected", entry.id, is_pix ? reason : "2");
    } else {
        settle(rail, request, is_pix, &entry);
    }
    entry.is_withheld = happens(&dice, settings->silent_percent);
    if (!entry.is_withheld) {
        json_t *accepted = make_verdict("payment.accepted", entry.id, NULL);
        send_message(rail, 0, accepted);
        json_decref(accepted);
    }
    rail_record(rail, entry);
}

/* An id that it has never seen is refused for good, in case its request is still on the way. */
static void take_inquiry(struct rail *rail, json_t *inquiry)
{
    const char *id = text_of(inquiry, "payment_id");
    struct random dice = world_dice(rail->world, id);
    if (!repeat_verdict(rail, id) && choose_fate(rail->world->settings, &dice) != FATE_STUCK) {
        rail_record(rail, (struct book_entry){id, .message = make_verdict("payment.rejected", id,
                                                                          "never_received")});
    }
}

static void take_notice_answer(struct rail *rail, json_t *answer)
{
    const char *id = text_of(answer, "end_to_end_id");
    json_t *notice = book_recall(&rail->book, id);
    if (strcmp(text_of(notice, "event"), "pix.notice") != 0) {
        json_decref(notice);
    } else if (strcmp(text_of(answer, "answer"), "accept") == 0) {
        json_object_set_new(notice, "event", json_string("pix.credited"));
        rail_settle_incoming(rail, id, notice);
    } else {
        world_count(rail->world, "notices_rejected");
        rail_record(rail, (struct book_entry){.id = id});
        json_decref(notice);
    }
}

/* What a key or a code leads to depends on nothing else, so a schedule finds the same holder. */
static void take_lookup(struct rail *rail, json_t *lookup)
{
    bool is_code = json_object_get(lookup, "url") != NULL;
    const char *name = text_of(lookup, is_code ? "url" : "key");
    struct random dice = world_dice(rail->world, name);
    char ispb[ISPB_BYTES];
    char tax_id[TAX_ID_BYTES];
    bool is_found = !happens(&dice, rail->world->settings->reject_percent) &&
                    ispb_read(text_of(json_object_get(lookup, "payer"), "ispb"), ispb) == NULL;
    json_t *answer = json_pack("{s:s, s:s}", "event", is_found ? "key.resolved" : "key.not_found",
                               "lookup_id", text_of(lookup, "lookup_id"));
    if (is_found) {
        json_t *creditor = world_stranger(&dice);
        if (!is_code && name[0] != '+' && tax_id_read(name, tax_id) == NULL) {
            json_object_set_new(creditor, "tax_id", json_string(tax_id));
        }
        json_object_set_new(answer, "key",
                            json_string(is_code ? text_of(creditor, "tax_id") : name));
        json_object_set_new(answer, "end_to_end_id",
                            rail_new_pix_id(rail, END_TO_END_PAYMENT, ispb));
        json_object_set_new(answer, "creditor", creditor);
    }
    if (is_found && is_code) {
        json_object_set_new(answer, "amount", world_amount(&dice, 5000));
        json_object_set_new(
            answer, "txid",
            json_sprintf("SIMULADO%020llu", (unsigned long long)random_next(&dice)));
    }
    rail_record(rail, (struct book_entry){.message = answer});
}

static const struct request_type {
    const char *name, *id_name;
    void (*take)(struct rail *rail, json_t *request);
} request_types[] = {
    {"payment_request", "payment_id", take_payment},
    {"transfer_request", "payment_id", take_payment},
    {"rail.inquiry", "payment_id", take_inquiry},
    {"rail.key_lookup", "lookup_id", take_lookup},
    {"rail.brcode_fetch", "lookup_id", take_lookup},
    {"rail.notice_answer", NULL, take_notice_answer},
};

json_t *rail_request_types(void)
{
    json_t *names = json_array();
    for (size_t i = 0; i < COUNT_OF(request_types); i++) {
        json_array_append_new(names, json_string(request_types[i].name));
    }
    return names;
}

static const struct request_type *find_type(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(request_types); i++) {
        if (strcmp(request_types[i].name, name) == 0) {
            return &request_types[i];
        }
    }
    return NULL;
}

void rail_take(void *context, const char *type, const char *body, size_t size)
{
    struct rail *rail = context;
    if (type != NULL && find_type(type) == NULL) {
        return; /* Whatever its payload claims: other applications' events share the stream. */
    }
    json_t *request = json_loadb(body, size, 0, NULL);
    const struct request_type *found = find_type(text_of(request, "event"));
    u128 id = 0;
    uint64_t changed_ns = 0;
    if (found != NULL &&
        (found->id_name == NULL || id_parse(text_of(request, found->id_name), &id))) {
        if (instant_parse(text_of(request, "changed_at"), &changed_ns)) {
            world_catch_up(rail->world, changed_ns);
        }
        world_count(rail->world, found->name);
        found->take(rail, request);
    } else {
        LOG(LOG_ERROR, "simulator_request_unreadable", LOG_NUMBER("bytes", size));
        world_count(rail->world, "requests_unreadable");
    }
    json_decref(request);
}

bool rail_init(struct rail *rail, struct world *world, struct error *error)
{
    const struct settings *settings = world->settings;
    *rail = (struct rail){world, .random = world_dice(world, "traffic"),
                          .whims = world_dice(world, "whims"),
                          .pace.per_s = settings->incoming_rate, .returnable = json_array()};
    return settings->memory == NULL ||
           book_open(&rail->book, settings->memory, send_message, rail, error);
}

void rail_release(struct rail *rail)
{
    book_close(&rail->book);
    json_decref(rail->returnable);
}
