#include "cli/simulate/callers.h"

#include "base/memory.h"
#include "brazil/brcode.h"
#include "brazil/calendar.h"

enum { CENTAVOS_MAX = 8000, KEY_COUNT = 500 };

/* What a caller does with the answer to a call that created something. */
enum sequel { SEQUEL_NONE, SEQUEL_CANCEL, SEQUEL_REFUND, SEQUEL_RELEASE };

static void take_answer(void *context, uint64_t sequel, long status, const json_t *answer);

/* The target is `collection`, then the id and `action` if there is one. Takes the body. */
static bool call(struct callers *callers, const char *collection, const char *id,
                 const char *action, json_t *body, enum sequel sequel)
{
    struct parcel parcel = {id != NULL && strcmp(action, "limits") == 0 ? "PATCH" : "POST",
                            .done = take_answer, .context = callers, .tag = sequel};
    snprintf(parcel.target, sizeof parcel.target, id != NULL ? "/v1/%s/%s/%s" : "/v1/%s",
             collection, id, action);
    snprintf(parcel.idempotency_key, sizeof parcel.idempotency_key, "simulated-%016llx",
             (unsigned long long)world_unique(callers->world));
    /* So that whoever audits can tell a call that made two payments. */
    if (json_object_get(body, "amount") != NULL || json_object_get(body, "brcode") != NULL) {
        json_object_set_new(body, "description", json_string(parcel.idempotency_key));
    }
    callers->unanswered++;
    courier_send(callers->world->courier, &parcel, body);
    json_decref(body);
    return true;
}

static void take_answer(void *context, uint64_t sequel, long status, const json_t *answer)
{
    struct callers *callers = context;
    const char *id = text_of(answer, "id");
    callers->unanswered--;
    if (status / 100 != 2) {
        char name[96];
        snprintf(name, sizeof name, "refused.%s", text_of(answer, "code"));
        world_count(callers->world, name);
        return;
    }
    bool is_payment = status == 201 && json_object_get(answer, "direction") != NULL;
    world_count(callers->world, is_payment ? "payments_created" : "other_calls");
    if (sequel == SEQUEL_CANCEL) {
        call(callers, "payments", id, "cancel", json_object(), SEQUEL_NONE);
    } else if (sequel != SEQUEL_NONE) {
        call(callers, "blocks", id, sequel == SEQUEL_REFUND ? "refund" : "release",
             json_pack("{s:s}", "reason", "simulated"), SEQUEL_NONE);
    }
}

/* Takes `value`, which says whom to pay. */
static json_t *make_order(struct callers *callers, const char *kind, const json_t *wallet,
                          const char *name, json_t *value)
{
    return json_pack("{s:s, s:s, s:o, s:o}", "kind", kind, "wallet_id", text_of(wallet, "id"),
                     "amount", world_amount(&callers->random, CENTAVOS_MAX), name, value);
}

static json_t *order_by_account(struct callers *callers, const char *kind, const json_t *wallet)
{
    return make_order(callers, kind, wallet, "creditor", world_stranger(&callers->random));
}

static json_t *make_key(struct callers *callers)
{
    return json_sprintf("loja%u@example.com", (unsigned)random_below(&callers->random, KEY_COUNT));
}

static bool pay(struct callers *callers, json_t *order)
{
    return call(callers, "payments", NULL, NULL, order, SEQUEL_NONE);
}

static bool pay_by_account(void *callers, const json_t *wallet)
{
    return pay(callers, order_by_account(callers, "pix", wallet));
}

static bool pay_by_ted(void *callers, const json_t *wallet)
{
    return pay(callers, order_by_account(callers, "ted", wallet));
}

static bool pay_by_key(void *callers, const json_t *wallet)
{
    return pay(callers, make_order(callers, "pix", wallet, "pix_key", make_key(callers)));
}

static bool pay_static_code(void *callers, const json_t *wallet)
{
    json_t *key = make_key(callers);
    char text[BRCODE_TEXT_BYTES];
    struct error error;
    bool is_made = brcode_encode(&(struct brcode_request){json_string_value(key), "Loja de Teste",
                                                          "Recife", .txid = "SIMULADO"},
                                 text, &error) == NULL;
    json_decref(key);
    return is_made && pay(callers, make_order(callers, "pix", wallet, "brcode", json_string(text)));
}

/* lastro makes only static codes, so this one is spelt out. Its payload has the amount. */
static bool pay_dynamic_code(void *context, const json_t *wallet)
{
    struct callers *callers = context;
    struct buffer text = {0};
    buffer_format(&text,
                  "00020101021226500014br.gov.bcb.pix2528pix.example.com/cob/%08u"
                  "5204000053039865802BR5913Loja de Teste6006Recife62070503***6304",
                  (unsigned)random_below(&callers->random, 100000000));
    buffer_format(&text, "%04X", brcode_crc((const char *)text.data, text.size));
    json_t *order = make_order(callers, "pix", wallet, "brcode", json_string((char *)text.data));
    json_object_del(order, "amount");
    buffer_release(&text);
    return pay(callers, order);
}

static bool pay_another_wallet(void *context, const json_t *wallet)
{
    struct callers *callers = context;
    const json_t *wallets = callers->world->wallets;
    const json_t *other =
        json_array_get(wallets, random_below(&callers->random, json_array_size(wallets)));
    return other != wallet &&
           pay(callers, make_order(callers, "internal", wallet, "creditor",
                                   json_pack("{s:s}", "wallet_id", text_of(other, "id"))));
}

/* For the next business day. One in ten is cancelled at once. */
static bool schedule(void *context, const json_t *wallet)
{
    struct callers *callers = context;
    uint64_t choice = random_below(&callers->random, 10);
    json_t *order = choice >= 8 ? make_order(callers, "pix", wallet, "pix_key", make_key(callers))
                                : order_by_account(callers, choice < 4 ? "ted" : "pix", wallet);
    int32_t day = sao_paulo_day(world_now_ns(callers->world)) + 1;
    while (calendar_closure(day) != NULL) {
        day++;
    }
    char date[DATE_TEXT_BYTES];
    date_format(day, date);
    json_object_set_new(order, "scheduled_for", json_string(date));
    return call(callers, "payments", NULL, NULL, order, choice == 0 ? SEQUEL_CANCEL : SEQUEL_NONE);
}

/* A TED goes back whole, and a Pix in part. A third of the blocks are left active. */
static void take_credits(void *context, uint64_t blocks, long status, const json_t *answer)
{
    (void)status;
    static const enum sequel sequels[] = {SEQUEL_NONE, SEQUEL_REFUND, SEQUEL_RELEASE};
    struct callers *callers = context;
    const json_t *credits = json_object_get(answer, "payments");
    callers->unanswered--;
    if (json_array_size(credits) == 0) {
        return;
    }
    const json_t *credit =
        json_array_get(credits, random_below(&callers->random, json_array_size(credits)));
    bool is_ted = strcmp(text_of(credit, "kind"), "ted") == 0;
    if (blocks && !is_ted) {
        call(callers, "blocks", NULL, NULL,
             json_pack("{s:s, s:s}", "payment_id", text_of(credit, "id"), "reason", "simulated"),
             sequels[random_below(&callers->random, COUNT_OF(sequels))]);
    } else {
        json_t *amount = is_ted ? json_string(text_of(credit, "amount"))
                                : world_amount(&callers->random, CENTAVOS_MAX / 4);
        call(callers, "payments", text_of(credit, "id"), "returns",
             json_pack("{s:o}", "amount", amount), SEQUEL_NONE);
    }
}

static bool find_credits(struct callers *callers, const json_t *wallet, bool blocks)
{
    struct parcel parcel = {"GET", .done = take_credits, .context = callers, .tag = blocks};
    snprintf(parcel.target, sizeof parcel.target,
             "/v1/payments?state=received&limit=10&wallet_id=%s", text_of(wallet, "id"));
    callers->unanswered++;
    courier_send(callers->world->courier, &parcel, NULL);
    return true;
}

static bool give_back(void *callers, const json_t *wallet)
{
    return find_credits(callers, wallet, false);
}

static bool block_for_fraud(void *callers, const json_t *wallet)
{
    return find_credits(callers, wallet, true);
}

/* Near the top of what callers pay, so that it refuses a few. */
static bool set_limit(void *callers, const json_t *wallet)
{
    return call(callers, "wallets", text_of(wallet, "id"), "limits",
                json_pack("{s:s, s:s}", "per_payment", "75.00", "per_day", "50000.00"),
                SEQUEL_NONE);
}

void callers_call(struct callers *callers)
{
    static const struct deed deeds[] = {
        {380, pay_by_account},  {180, pay_by_key}, {50, pay_static_code},
        {50, pay_dynamic_code}, {80, pay_by_ted},  {120, pay_another_wallet},
        {80, schedule},         {45, give_back},   {12, block_for_fraud},
        {3, set_limit},
    };
    world_perform(callers->world, &callers->pace, &callers->random, deeds, COUNT_OF(deeds),
                  callers);
}

bool callers_are_done(const struct callers *callers)
{
    uint64_t count = callers->world->settings->count;
    return count > 0 && callers->pace.made == count && callers->unanswered == 0;
}

void callers_init(struct callers *callers, struct world *world)
{
    *callers = (struct callers){world, world_dice(world, "callers"),
                                .pace.per_s = world->settings->caller_rate};
}
