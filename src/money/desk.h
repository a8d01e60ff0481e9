/* One transaction over wallets and payments. A flow says which it wants; the desk locks the
 * wallets, in one order, and loads both; the flow decides, in memory, one item after another; and
 * the desk stores all that changed, with its events, in one round trip. flow.h runs that sequence.
 *
 * Whoever changes a wallet's balances or a payment does it here. */
#pragma once

#include "base/map.h"
#include "money/money.h"

/* The ways to name a wallet, and a payment. */
enum desk_index {
    DESK_WALLET_SERIAL,
    DESK_WALLET_ID,
    DESK_WALLET_ACCOUNT, /* See id_of_account(). With no branch, only one may have the number. */
    DESK_WALLET_LEDGER_ACCOUNT,
    DESK_PAYMENT_ID,
    DESK_PAYMENT_KEY,
    DESK_INDEX_COUNT,
};

/* Columns of lastro.book_postings(). */
struct desk_bookings {
    struct db_array ids, payments, timestamps, firsts, lasts, numbers;
    struct db_array wallets, codes, amounts, balances, entry_payments;
};

struct desk {
    const struct money *money;
    struct db *db;
    struct arena *arena; /* Outlives the desk, and so does all that the desk loads. */

    /* For a flow's own statements. If one fails, the commit does, so a flow may carry on. */
    struct db_transaction *transaction;

    /* Set before desk_lock(), to take the shortcuts below. A wrong guess only costs another try. */
    bool is_first_try;
    bool names_wallets; /* The wallets of the wanted payments are, as a rule, wanted too. */
    bool is_rehearsal;  /* desk_commit() then rolls back, and says whether all went well so far. */
    bool is_hasty;      /* desk_lock() then waits for no wallet: see desk_is_put_off(). */
    uint32_t asker;     /* On whose behalf desk_want() is called. It only rises. */

    /* From desk_lock() on. */
    uint64_t now_ns;
    uint64_t booked_ns;      /* Later than any sealed instant, and any entry of these wallets. */
    const char *halted;      /* Why nothing may be debited, or NULL. */
    struct routing *routing; /* See routing.h. */
    struct hours *hours;     /* See hours.h. */

    /* The desk's own. */
    struct db_array wanted[DESK_INDEX_COUNT], wanted_numbers;
    struct map found[DESK_INDEX_COUNT];
    struct wallet *wallets;
    uint32_t wallet_count;
    struct buffer wishes;         /* Of a hasty desk: who wanted what. */
    bool *put_off;                /* By asker. NULL if none is. */
    struct buffer recalled, kept; /* Pointers to payments. */
    struct desk_bookings bookings;
    struct outbox_batch events;
    struct buffer text;
    struct buffer alerts;
    uint32_t changes[PAYMENT_KIND_COUNT][PAYMENT_STATE_COUNT];
};

/* It must end with desk_commit(). */
void desk_open(struct desk *desk, const struct money *money, struct db *db, struct arena *arena);

/* Before desk_lock(). A payment brings its wallets. Zero names nothing. */
void desk_want(struct desk *desk, enum desk_index index, u128 value);

/* Wants a payment that this worker has just committed. The first try takes it from memory if its
 * wallet has not changed since. Should the payment alone have changed, keeping it fails the commit.
 */
void desk_recall(struct desk *desk, const struct payment *payment);

enum desk_lock_result {
    DESK_LOCKED,
    DESK_FAILED,
    DESK_OVERTAKEN, /* A payment turned up whose wallet is not locked: commit, and start again. */
};

enum desk_lock_result desk_lock(struct desk *desk);

/* Whether something that this asker wanted is held by another transaction. Nothing may then be
 * decided for it on this desk. */
bool desk_is_put_off(const struct desk *desk, uint32_t asker);

/* What was wanted, by the index that it was wanted by, or NULL if there is none. Any wallet that is
 * locked can be found by its serial, and any payment by its id, those kept since included. */
struct wallet *desk_wallet(const struct desk *desk, enum desk_index index, u128 value);
struct payment *desk_payment(const struct desk *desk, enum desk_index index, u128 value);

/* A payment in PAYMENT_NEW, with no details. Nothing comes of it unless it is kept. */
struct payment *desk_draft(struct desk *desk, u128 id, enum payment_kind kind, int64_t amount);

/* Has the payment saved, as it stands at the commit. */
void desk_keep(struct desk *desk, struct payment *payment);

/* Changes its state, which the table must allow, keeps it and announces it as KIND.STATE. A payment
 * that starts out `pending`, or was `scheduled`, is announced when the ledger has answered. */
void desk_move(struct desk *desk, struct payment *payment, enum payment_state state);

/* The same from any state, for records that have missed what the ledger shows. */
void desk_place(struct desk *desk, struct payment *payment, enum payment_state state);

/* Replaces its details with this object, or adds these members to them. Neither keeps it. Both
 * take the reference. */
void desk_set_details(struct desk *desk, struct payment *payment, json_t *details);
void desk_add_details(struct desk *desk, struct payment *payment, json_t *members);

/* An event whose payload is the payment as it stands. */
void desk_announce(struct desk *desk, const struct payment *payment, const char *event);

/* An event whose payload has these members. Takes the reference. */
void desk_announce_json(struct desk *desk, const char *event, u128 subject, json_t *members);

/* An event whose payload is the wallet, with the version that this commit gives it. */
void desk_announce_wallet(struct desk *desk, const struct wallet *wallet, const char *event);

/* Something that a person must look at: an alert.raised event and, once it has committed, an error
 * in the log and a count. The texts are static. Either subject may be NULL. */
void desk_alert(struct desk *desk, const char *code, const char *detail,
                const struct payment *payment, const struct wallet *wallet);

/* Stores what changed and commits, or says in db_error() why not. */
bool desk_commit(struct desk *desk);
