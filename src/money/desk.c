#include "money/desk.h"

#include "base/assert.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "money/ids.h"
#include "money/storage.h"

struct alert {
    const char *code, *detail;
    char payment_id[UUID_TEXT_BYTES], wallet_id[UUID_TEXT_BYTES];
};

struct wish {
    u128 value;
    enum desk_index index;
    uint32_t asker;
};

void desk_open(struct desk *desk, const struct money *money, struct db *db, struct arena *arena)
{
    *desk = (struct desk){.money = money, .db = db, .arena = arena, .transaction = db_begin(db)};
}

static void note_wish(struct desk *desk, enum desk_index index, u128 value)
{
    if (value != 0 && desk->is_hasty) {
        buffer_append(&desk->wishes, &(struct wish){value, index, desk->asker},
                      sizeof(struct wish));
    }
}

void desk_want(struct desk *desk, enum desk_index index, u128 value)
{
    note_wish(desk, index, value);
    if (value != 0 && index == DESK_WALLET_SERIAL) {
        db_array_add_integer(&desk->wanted[index], (int64_t)value);
    } else if (index == DESK_WALLET_ACCOUNT && id_lacks_branch(value)) {
        db_array_add_id(&desk->wanted_numbers, value);
    } else if (value != 0) {
        db_array_add_id(&desk->wanted[index], value);
    }
}

static int64_t serial_of(const struct wallet *wallet)
{
    return wallet != NULL ? wallet->serial : 0;
}

void desk_recall(struct desk *desk, const struct payment *payment)
{
    if (!desk->is_first_try) {
        desk_want(desk, DESK_PAYMENT_ID, payment->id);
        return;
    }
    note_wish(desk, DESK_PAYMENT_ID, payment->id);
    desk_want(desk, DESK_WALLET_SERIAL, (u128)serial_of(payment->wallet));
    desk_want(desk, DESK_WALLET_SERIAL, (u128)serial_of(payment->other_wallet));
    buffer_append(&desk->recalled, (const void *)&payment, sizeof(struct payment *));
}

static void index_wallet(struct desk *desk, struct wallet *wallet)
{
    const u128 values[] = {[DESK_WALLET_SERIAL] = (u128)wallet->serial,
                           [DESK_WALLET_ID] = wallet->id,
                           [DESK_WALLET_ACCOUNT] = wallet->account,
                           [DESK_WALLET_LEDGER_ACCOUNT] = wallet->ledger_account};
    for (enum desk_index index = 0; index < DESK_PAYMENT_ID; index++) {
        if (index == DESK_WALLET_SERIAL || desk->wanted[index].count > 0) {
            map_put(&desk->found[index], desk->arena, values[index], wallet);
        }
    }
}

static void index_payment(struct desk *desk, struct payment *payment)
{
    map_put(&desk->found[DESK_PAYMENT_ID], desk->arena, payment->id, payment);
    if (payment->key != 0) {
        map_put(&desk->found[DESK_PAYMENT_KEY], desk->arena, payment->key, payment);
    }
}

static void book_after(struct desk *desk, uint64_t wall_ns)
{
    desk->booked_ns = desk->booked_ns > wall_ns ? desk->booked_ns : wall_ns + 1000;
}

static void take_wallets(struct desk *desk, const struct db_rows *rows)
{
    desk->wallets = arena_allocate(desk->arena, rows->count * sizeof *desk->wallets);
    desk->wallet_count = rows->count;
    for (uint32_t row = 0; row < rows->count; row++) {
        wallet_read(&desk->wallets[row], rows, row);
        desk->wallets[row].is_busy =
            desk->is_hasty && db_boolean(rows, row, db_column_count(rows) - 1);
        index_wallet(desk, &desk->wallets[row]);
        book_after(desk, desk->wallets[row].booked_ns);
    }
}

/* False unless its wallets are locked. */
static bool take_payment(struct desk *desk, struct payment *payment,
                         const int64_t serials[static 2])
{
    payment->wallet = desk_wallet(desk, DESK_WALLET_SERIAL, (u128)serials[0]);
    payment->other_wallet = desk_wallet(desk, DESK_WALLET_SERIAL, (u128)serials[1]);
    index_payment(desk, payment);
    return serial_of(payment->wallet) == serials[0] &&
           serial_of(payment->other_wallet) == serials[1];
}

static bool take_payments(struct desk *desk, const struct db_rows *rows)
{
    bool taken = true;
    for (uint32_t row = 0; row < rows->count; row++) {
        struct payment *payment = arena_allocate(desk->arena, sizeof *payment);
        int64_t serials[2];
        payment_read(payment, rows, row, desk->arena, serials);
        taken &= take_payment(desk, payment, serials);
    }
    return taken;
}

/* The end of any chain changes its wallet. */
static void take_recalled(struct desk *desk, const struct payment *known)
{
    const struct wallet *wallet =
        desk_wallet(desk, DESK_WALLET_SERIAL, (u128)serial_of(known->wallet));
    if (wallet == NULL || wallet->version != known->wallet->version) {
        db_array_add_id(&desk->wanted[DESK_PAYMENT_ID], known->id);
        return;
    }
    struct payment *payment = arena_allocate(desk->arena, sizeof *payment);
    size_t size = known->leg_count * sizeof(struct leg);
    *payment = *known;
    payment->legs = memcpy(arena_allocate(desk->arena, size), known->legs, size);
    payment->is_kept = payment->has_new_details = false;
    take_payment(desk, payment, (int64_t[]){wallet->serial, serial_of(known->other_wallet)});
}

static bool lock_wallets(struct desk *desk)
{
    struct db_array *wanted = desk->wanted;
    struct db_array none = {0};
    bool skips_search = desk->is_first_try && desk->names_wallets;
    struct db_rows books;
    struct db_rows wallets;
    DB_QUEUE(desk->transaction, &books, "SELECT * FROM lastro.open_desk()");
    bool locked = DB_QUERY(
        desk->transaction, &wallets,
        desk->is_hasty ? "SELECT * FROM lastro.try_wallets($1, $2, $3, $4, $5, $6)"
                       : "SELECT * FROM lastro.lock_wallets($1, $2, $3, $4, $5, $6)",
        DB_INTEGERS(&wanted[DESK_WALLET_SERIAL]), DB_UUIDS(&wanted[DESK_WALLET_ID]),
        DB_UUIDS(&wanted[DESK_WALLET_ACCOUNT]), DB_UUIDS(&wanted[DESK_WALLET_LEDGER_ACCOUNT]),
        DB_UUIDS(skips_search ? &none : &wanted[DESK_PAYMENT_ID]),
        DB_UUIDS(skips_search ? &none : &wanted[DESK_PAYMENT_KEY]));
    db_array_release(&none);
    if (locked) {
        desk->now_ns = desk->booked_ns = money_now_ns(desk->money);
        desk->halted = db_text(&books, 0, 0);
        book_after(desk, db_time_ns(&books, 0, 1));
        take_wallets(desk, &wallets);
    }
    return locked;
}

static bool lock_wallets_with_numbers(struct desk *desk)
{
    enum { NUMBER, SERIAL };
    struct db_rows rows = {0};
    if (desk->wanted_numbers.count > 0 &&
        !DB_QUERY(desk->transaction, &rows, "SELECT * FROM lastro.find_numbers($1)",
                  DB_UUIDS(&desk->wanted_numbers))) {
        return false;
    }
    for (uint32_t row = 0; row < rows.count; row++) {
        desk_want(desk, DESK_WALLET_SERIAL, (u128)db_integer(&rows, row, SERIAL));
    }
    bool locked = lock_wallets(desk);
    for (uint32_t row = 0; locked && row < rows.count; row++) {
        map_put(&desk->found[DESK_WALLET_ACCOUNT], desk->arena, db_id(&rows, row, NUMBER),
                desk_wallet(desk, DESK_WALLET_SERIAL, (u128)db_integer(&rows, row, SERIAL)));
    }
    return locked;
}

static bool is_busy(const struct wallet *wallet)
{
    return wallet != NULL && wallet->is_busy;
}

static bool is_out_of_reach(const struct desk *desk, const struct wish *wish)
{
    if (wish->index < DESK_PAYMENT_ID) {
        return is_busy(desk_wallet(desk, wish->index, wish->value));
    }
    const struct payment *payment = desk_payment(desk, wish->index, wish->value);
    return payment != NULL && (is_busy(payment->wallet) || is_busy(payment->other_wallet));
}

static void put_off_askers(struct desk *desk)
{
    const struct wish *wishes = (const void *)desk->wishes.data;
    desk->put_off = arena_allocate_zeroed(desk->arena, (desk->asker + 1) * sizeof *desk->put_off);
    for (size_t i = 0; i < desk->wishes.size / sizeof *wishes; i++) {
        desk->put_off[wishes[i].asker] |= is_out_of_reach(desk, &wishes[i]);
    }
}

bool desk_is_put_off(const struct desk *desk, uint32_t asker)
{
    return desk->put_off != NULL && desk->put_off[asker];
}

enum desk_lock_result desk_lock(struct desk *desk)
{
    if (!lock_wallets_with_numbers(desk)) {
        return DESK_FAILED;
    }
    const struct payment *const *recalled = (const void *)desk->recalled.data;
    for (size_t i = 0; i < desk->recalled.size / sizeof(struct payment *); i++) {
        take_recalled(desk, recalled[i]);
    }
    /* A statement of its own, to see what those who held the wallets committed. */
    struct db_array *ids = &desk->wanted[DESK_PAYMENT_ID];
    struct db_array *keys = &desk->wanted[DESK_PAYMENT_KEY];
    struct db_rows payments = {0};
    if (ids->count + keys->count > 0 &&
        !DB_QUERY(desk->transaction, &payments, "SELECT * FROM lastro.load_payments($1, $2)",
                  DB_UUIDS(ids), DB_UUIDS(keys))) {
        return DESK_FAILED;
    }
    if (!take_payments(desk, &payments)) {
        return DESK_OVERTAKEN;
    }
    if (desk->is_hasty) {
        put_off_askers(desk);
    }
    return DESK_LOCKED;
}

struct wallet *desk_wallet(const struct desk *desk, enum desk_index index, u128 value)
{
    ASSERT(index < DESK_PAYMENT_ID);
    return map_find(&desk->found[index], value);
}

struct payment *desk_payment(const struct desk *desk, enum desk_index index, u128 value)
{
    ASSERT(index >= DESK_PAYMENT_ID);
    return map_find(&desk->found[index], value);
}

struct payment *desk_draft(struct desk *desk, u128 id, enum payment_kind kind, int64_t amount)
{
    struct payment *payment = arena_allocate(desk->arena, sizeof *payment);
    *payment = (struct payment){.id = id,
                                .kind = kind,
                                .amount = amount,
                                .created_ns = desk->now_ns,
                                .changed_ns = desk->now_ns,
                                .details = "{}"};
    return payment;
}

void desk_keep(struct desk *desk, struct payment *payment)
{
    ASSERT(!is_busy(payment->wallet) && !is_busy(payment->other_wallet));
    if (!payment->is_kept) {
        payment->is_kept = true;
        buffer_append(&desk->kept, (const void *)&payment, sizeof(struct payment *));
        index_payment(desk, payment);
    }
}

void desk_move(struct desk *desk, struct payment *payment, enum payment_state state)
{
    ASSERT(payment_may_move(payment->state, state));
    desk_place(desk, payment, state);
}

void desk_place(struct desk *desk, struct payment *payment, enum payment_state state)
{
    bool is_news = payment->kind != PAYMENT_OPENING &&
                   (state != PAYMENT_PENDING ||
                    (payment->state != PAYMENT_NEW && payment->state != PAYMENT_SCHEDULED));
    payment->state = state;
    payment->changed_ns = desk->now_ns;
    payment->attempts = 0;
    desk_keep(desk, payment);
    desk->changes[payment->kind][state]++;
    if (is_news) {
        char event[64];
        stpcpy(stpcpy(stpcpy(event, payment_kind_name(payment->kind)), "."),
               payment_state_name(state));
        desk_announce(desk, payment, event);
    }
}

void desk_set_details(struct desk *desk, struct payment *payment, json_t *details)
{
    ASSERT(json_is_object(details));
    desk->text.size = 0;
    json_append(&desk->text, details);
    json_decref(details);
    payment->details = arena_copy_text(desk->arena, (char *)desk->text.data, desk->text.size);
    payment->has_new_details = true;
}

void desk_add_details(struct desk *desk, struct payment *payment, json_t *members)
{
    json_t *details = json_loads(payment->details, 0, NULL);
    ASSERT(json_object_update_new(details, members) == 0);
    desk_set_details(desk, payment, details);
}

static void add_event(struct desk *desk, const char *event, u128 subject)
{
    char key[UUID_TEXT_BYTES];
    id_to_text(subject, key);
    outbox_add(&desk->events, event, key, desk->text.data, desk->text.size);
}

void desk_announce_json(struct desk *desk, const char *event, u128 subject, json_t *members)
{
    json_t *payload = json_pack("{s:s}", "event", event);
    ASSERT(json_object_update_new(payload, members) == 0);
    desk->text.size = 0;
    json_append(&desk->text, payload);
    json_decref(payload);
    add_event(desk, event, subject);
}

void desk_announce(struct desk *desk, const struct payment *payment, const char *event)
{
    desk->text.size = 0;
    payment_describe(&desk->text, payment, event);
    add_event(desk, event, payment->id);
}

void desk_announce_wallet(struct desk *desk, const struct wallet *wallet, const char *event)
{
    struct wallet saved = *wallet;
    saved.version += wallet->is_changed;
    desk_announce_json(desk, event, wallet->id, wallet_describe(&saved, desk->money->ledger));
}

void desk_alert(struct desk *desk, const char *code, const char *detail,
                const struct payment *payment, const struct wallet *wallet)
{
    struct alert alert = {.code = code, .detail = detail};
    u128 subject = 0;
    if (wallet != NULL) {
        subject = wallet->id;
        id_to_text(subject, alert.wallet_id);
    }
    if (payment != NULL) {
        subject = payment->id;
        id_to_text(subject, alert.payment_id);
    }
    buffer_append(&desk->alerts, &alert, sizeof alert);
    desk_announce_json(desk, "alert.raised", subject,
                       json_pack("{s:s, s:s, s:s*, s:s*}", "code", code, "detail", detail,
                                 "payment_id", payment != NULL ? alert.payment_id : NULL,
                                 "wallet_id", wallet != NULL ? alert.wallet_id : NULL));
}

static void report(const struct desk *desk)
{
    const struct alert *alerts = (const void *)desk->alerts.data;
    for (size_t i = 0; i < desk->alerts.size / sizeof *alerts; i++) {
        LOG(LOG_ERROR, "money_alert", LOG_TEXT("code", alerts[i].code),
            LOG_TEXT("detail", alerts[i].detail), LOG_TEXT("payment_id", alerts[i].payment_id),
            LOG_TEXT("wallet_id", alerts[i].wallet_id));
        metric_add(money_alert_count(alerts[i].code), 1);
    }
    for (enum payment_kind kind = 0; kind < PAYMENT_KIND_COUNT; kind++) {
        for (enum payment_state state = 1; state < PAYMENT_STATE_COUNT; state++) {
            if (desk->changes[kind][state] > 0) {
                metric_add(desk->money->changes[kind][state], desk->changes[kind][state]);
            }
        }
    }
}

bool desk_commit(struct desk *desk)
{
    storage_queue(desk);
    outbox_append(desk->transaction, desk->money->relay, &desk->events);
    if (desk->is_rehearsal) {
        db_rollback(desk->transaction);
    }
    bool committed = desk->is_rehearsal ? db_error(desk->db)->fault == DB_NO_FAULT
                                        : db_commit(desk->transaction);
    if (committed && !desk->is_rehearsal) {
        report(desk);
    }
    for (enum desk_index index = 0; index < DESK_INDEX_COUNT; index++) {
        db_array_release(&desk->wanted[index]);
    }
    db_array_release(&desk->wanted_numbers);
    buffer_release(&desk->wishes);
    buffer_release(&desk->recalled);
    buffer_release(&desk->kept);
    buffer_release(&desk->text);
    buffer_release(&desk->alerts);
    return committed;
}
