/* The money that the simulated rail brings to lastro's wallets. */
#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/end_to_end.h"
#include "cli/simulate/rail.h"

enum { PIX_CENTAVOS_MAX = 20000, TED_CENTAVOS_MAX = 200000, STRAY_PER_THOUSAND = 5 };

static json_t *make_credit(struct rail *rail, const char *event, const json_t *wallet)
{
    bool is_pix = event[0] == 'p';
    bool is_stray = random_below(&rail->random, 1000) < STRAY_PER_THOUSAND;
    json_t *amount = world_amount(&rail->random, is_pix ? PIX_CENTAVOS_MAX : TED_CENTAVOS_MAX);
    return json_pack("{s:s, s:o, s:o, s:{s:s, s:s, s:s, s:s}, s:o}", "event", event,
                     is_pix ? "end_to_end_id" : "control_number",
                     is_pix ? rail_new_pix_id(rail, END_TO_END_PAYMENT, WORLD_ISPB)
                            : rail_new_control_number(rail),
                     "amount", amount, "creditor", "ispb", text_of(wallet, "ispb"), "branch",
                     text_of(wallet, "branch"), "number",
                     is_stray ? "99999999999999999999" : text_of(wallet, "number"), "account_type",
                     "TRAN", "debtor", world_stranger(&rail->random));
}

static bool credit_pix(void *rail, const json_t *wallet)
{
    rail_settle_incoming(rail, NULL, make_credit(rail, "pix.credited", wallet));
    return true;
}

static bool credit_suspect_pix(void *rail, const json_t *wallet)
{
    json_t *credit = make_credit(rail, "pix.credited", wallet);
    json_object_set_new(credit, "cautionary_block", json_true());
    rail_settle_incoming(rail, NULL, credit);
    return true;
}

/* It settles when lastro accepts it. */
static bool give_notice(void *rail, const json_t *wallet)
{
    json_t *notice = make_credit(rail, "pix.notice", wallet);
    rail_record(rail, (struct book_entry){text_of(notice, "end_to_end_id"), .message = notice});
    return true;
}

static bool credit_ted(void *rail, const json_t *wallet)
{
    rail_settle_incoming(rail, NULL, make_credit(rail, "ted.credited", wallet));
    return true;
}

/* A TED comes back whole, and a Pix whole or by half. */
static bool return_payment(void *context, const json_t *wallet)
{
    (void)wallet;
    struct rail *rail = context;
    const json_t *original = json_array_get(rail->returnable, 0);
    if (original == NULL) {
        return false;
    }
    json_t *message = NULL;
    if (strcmp(text_of(original, "event"), "payment_request") == 0) {
        int64_t units = 0;
        char amount[AMOUNT_TEXT_BYTES];
        amount_parse(text_of(original, "amount"), &units);
        amount_format(units - amount_share(units, 5000 * (uint32_t)random_below(&rail->random, 2)),
                      amount);
        message = json_pack("{s:s, s:o, s:s, s:s, s:s}", "event", "pix.returned", "return_id",
                            rail_new_pix_id(rail, END_TO_END_RETURN, WORLD_ISPB), "end_to_end_id",
                            text_of(original, "end_to_end_id"), "amount", amount, "reason", "MD06");
    } else {
        message =
            json_pack("{s:s, s:o, s:s, s:s, s:s}", "event", "ted.returned", "control_number",
                      rail_new_control_number(rail), "payment_id", text_of(original, "payment_id"),
                      "amount", text_of(original, "amount"), "reason", "70");
    }
    json_array_remove(rail->returnable, 0);
    rail_settle_incoming(rail, NULL, message);
    return true;
}

void rail_make_traffic(struct rail *rail)
{
    static const struct deed deeds[] = {
        {62, credit_pix},    {25, give_notice},       {8, credit_ted},
        {4, return_payment}, {1, credit_suspect_pix},
    };
    world_perform(rail->world, &rail->pace, &rail->random, deeds, COUNT_OF(deeds), rail);
}
