#include "money/notice.h"

#include "base/json.h"
#include "base/memory.h"
#include "brazil/identity.h"
#include "money/credit.h"

/* The columns of lastro.notices. */
enum { STORED_ID, STORED_AMOUNT, STORED_ACCOUNT, STORED_REASON, STORED_REPEATS };

static const struct {
    const char *obstacle, *code;
} rejections[] = {
    {"wallet_not_found", "AC03"},
    {"wallet_blocked", "AC06"},
    {"wallet_closed", "AC07"},
    {"tax_id_mismatch", "BE01"},
};

struct notice {
    struct credit credit;
    const char *reason; /* As it is stored, like the next. NULL if it is accepted. */
    bool conflicts;
};

static struct notice *notice_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct notice, credit.errand);
}

static bool read_notice(struct inbox_message *message, struct arena *arena, void *money)
{
    struct notice *notice = arena_allocate_zeroed(arena, sizeof *notice);
    return credit_read(&notice->credit, message, money);
}

static void ask(struct desk *desk, struct errand *errand)
{
    credit_want(desk, &notice_of(errand)->credit);
}

/* The SPI's code for why it is rejected, or NULL. */
static const char *find_reason(const struct desk *desk, const struct credit *credit)
{
    if (desk_payment(desk, DESK_PAYMENT_ID, credit->id) != NULL) {
        return NULL; /* Its settlement has overtaken it. */
    }
    const char *type = json_text_of(credit->creditor, "account_type");
    const char *given_tax_id = json_text_of(credit->creditor, "tax_id");
    char tax_id[TAX_ID_BYTES];
    if (given_tax_id != NULL && tax_id_read_shape(given_tax_id, tax_id) != NULL) {
        return "CH11";
    }
    const char *obstacle = credit_find_obstacle(
        desk_wallet(desk, DESK_WALLET_ACCOUNT, credit->account), credit->creditor);
    if (obstacle == NULL) {
        return type != NULL && strcmp(type, "TRAN") != 0 ? "AC14" : NULL;
    }
    for (size_t i = 0; i < COUNT_OF(rejections); i++) {
        if (strcmp(rejections[i].obstacle, obstacle) == 0) {
            return rejections[i].code;
        }
    }
    return "DS04";
}

static void store_answers(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct {
        struct db_array ids, amounts, accounts, reasons;
    } of = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct credit *credit = &notice_of(errands[i])->credit;
        db_array_add_text(&of.ids, credit->message->id);
        db_array_add_integer(&of.amounts, credit->amount);
        db_array_add_id(&of.accounts, credit->account);
        db_array_add_text(&of.reasons, find_reason(desk, credit));
    }
    struct db_rows stored;
    bool answered = DB_QUERY(desk->transaction, &stored,
                             "SELECT * FROM lastro.answer_notices($1, $2, $3, $4, $5)",
                             DB_TIME(desk->now_ns), DB_TEXTS(&of.ids), DB_INTEGERS(&of.amounts),
                             DB_UUIDS(&of.accounts), DB_TEXTS(&of.reasons));
    DB_RELEASE_COLUMNS(of);
    for (uint32_t i = 0; answered && i < count; i++) {
        struct notice *notice = notice_of(errands[i]);
        notice->reason = db_text(&stored, i, STORED_REASON);
        notice->conflicts = db_integer(&stored, i, STORED_AMOUNT) != notice->credit.amount ||
                            db_id(&stored, i, STORED_ACCOUNT) != notice->credit.account;
        errands[i]->is_repeat = db_integer(&stored, i, STORED_REPEATS) > 0;
    }
}

/* A repeat is answered again, since whoever repeats it may have lost the answer. */
static void decide(struct desk *desk, struct errand *errand)
{
    const struct notice *notice = notice_of(errand);
    const char *id = notice->credit.message->id;
    if (notice->conflicts) {
        deny(&errand->denial, 422, "conflicting_duplicate",
             "a notice with this id and another amount or creditor has been answered");
        return;
    }
    /* Both texts are letters and digits. */
    desk->text.size = 0;
    buffer_format(&desk->text, "{\"event\":\"rail.notice_answer\",\"end_to_end_id\":\"%s\",", id);
    if (notice->reason == NULL) {
        buffer_append_text(&desk->text, "\"answer\":\"accept\"}");
    } else {
        buffer_format(&desk->text, "\"answer\":\"reject\",\"reason\":\"%s\"}", notice->reason);
    }
    outbox_add(&desk->events, "rail.notice_answer", id, desk->text.data, desk->text.size);
}

static bool apply(struct inbox_batch *batch, void *money)
{
    static const struct flow flow = {.ask = ask, .study = store_answers, .decide = decide};
    return flow_apply_messages(money, &flow, batch);
}

void notice_add_handler(struct inbox *inbox, struct money *money)
{
    inbox_add_handler(
        inbox, &(struct inbox_handler){"pix.notice", "end_to_end_id", read_notice, apply, money});
}
