/* A movement of money, of any kind, and the one table of the states that it may pass through.
 *
 *     in:    pending --> received, or suspended
 *     out:   pending --> processing --> settled, or failed
 *               |            `--> review --^
 *               `--> settled (between our own wallets), or failed
 *     escrow: pending --> held --> captured, or released
 *
 * `pending` waits for the ledger, `processing` for the rail, and `review` for the rail or a person.
 * A Pix by key is first `resolving`, and may fail from there: see resolution.h.
 * While a chain is in flight, `next_state` says where it leads, and nothing else may move it. */
#pragma once

#include "base/arena.h"
#include "money/wallet.h"

/* clang-format off */
/* X(constant, name). Its events are NAME.STATE, so lastro.reserved_event_prefixes has each name. */
#define PAYMENT_KINDS(X) \
    X(PIX, "pix") \
    X(TED, "ted") \
    X(INTERNAL, "internal") \
    X(OPENING, "opening") \
    X(ESCROW, "escrow") \
    X(FUNDING, "funding") \
    X(ADJUSTMENT, "adjustment") \
    X(MED, "med")

/* X(constant, name, the states that may follow). Records store the names. */
#define PAYMENT_STATES(X) \
    X(NEW, NULL, TO(SCHEDULED) | TO(PENDING) | TO(RESOLVING)) \
    X(SCHEDULED, "scheduled", TO(RESOLVING) | TO(PENDING) | TO(FAILED) | TO(CANCELLED)) \
    X(RESOLVING, "resolving", TO(PENDING) | TO(FAILED) | TO(SCHEDULED) | TO(CANCELLED)) \
    X(PENDING, "pending", TO(HELD) | \
      TO(SCHEDULED) | \
      TO(PROCESSING) | TO(SETTLED) | TO(FAILED) | TO(RECEIVED) | TO(SUSPENDED)) \
    X(PROCESSING, "processing", TO(SETTLED) | TO(FAILED) | TO(REVIEW)) \
    X(REVIEW, "review", TO(SETTLED) | TO(FAILED)) \
    X(HELD, "held", TO(CAPTURED) | TO(RELEASED)) \
    X(CAPTURED, "captured", 0) \
    X(RELEASED, "released", 0) \
    X(SETTLED, "settled", 0) \
    X(FAILED, "failed", 0) \
    X(CANCELLED, "cancelled", 0) \
    X(RECEIVED, "received", 0) \
    X(SUSPENDED, "suspended", TO(RECEIVED))

#define PAYMENT_CONSTANT(constant, ...) PAYMENT_##constant,
enum payment_kind { PAYMENT_KINDS(PAYMENT_CONSTANT) PAYMENT_KIND_COUNT };
enum payment_state { PAYMENT_STATES(PAYMENT_CONSTANT) PAYMENT_STATE_COUNT };
/* clang-format on */

/* A post or a void always takes the whole of its hold. lastro.legs lists these in order.
 * A noted leg tells the records what the ledger already shows, through transfers that are not ours:
 * it is booked, never sent and never refused by the guard. Such legs come last in a chain. */
enum leg_mode { LEG_SINGLE, LEG_HOLD, LEG_POST, LEG_VOID, LEG_NOTED };

struct leg {
    int64_t debit, credit; /* A wallet's serial, or an enum chart_account. */
    int64_t amount;
    uint16_t code;
    uint8_t mode;
    uint8_t slot;      /* The last byte of its id. */
    uint8_t hold_slot; /* That of the hold which it posts or voids. */
};

/* See lastro.payments. Text is static, on the desk's arena or in the rows that it was read from. */
struct payment {
    u128 id, key, digest, origin;
    struct wallet *wallet, *other_wallet; /* Either may be NULL. Its legs touch no others. */
    int64_t amount, fee;
    int64_t version; /* 0 until it is first saved. */
    int64_t attempts;
    uint64_t created_ns, changed_ns;
    uint64_t due_ns; /* Or 0. */
    bool inbound;
    enum payment_kind kind;
    enum payment_state state;
    enum payment_state next_state; /* PAYMENT_NEW, which is zero, for none. */
    const char *reason;            /* A snake_case word of lastro's own, or NULL. */
    const char *rail_id;           /* Letters and digits, or NULL. */
    const char *details;
    struct leg *legs;
    uint32_t leg_count;
    uint8_t opening_slot; /* Where posting_open() is to start its legs. It is not stored. */

    /* The desk's. */
    bool is_kept, has_new_details;
};

const char *payment_kind_name(enum payment_kind kind);
const char *payment_state_name(enum payment_state state);

/* PAYMENT_KIND_COUNT or PAYMENT_STATE_COUNT for an unknown name. NULL is PAYMENT_NEW. */
enum payment_kind payment_find_kind(const char *name);
enum payment_state payment_find_state(const char *name);

bool payment_may_move(enum payment_state from, enum payment_state to);

static inline bool payment_is_in_flight(const struct payment *payment)
{
    return payment->next_state != PAYMENT_NEW;
}

/* It has waited too long for the ledger or the rail, or waits for a person. */
static inline bool payment_is_stuck(const struct payment *payment)
{
    return payment->due_ns != 0 && (payment->attempts > 0 || payment->state == PAYMENT_REVIEW);
}

/* Where it is or, once its chain in flight has applied, will be. */
static inline enum payment_state payment_fate(const struct payment *payment)
{
    return payment_is_in_flight(payment) ? payment->next_state : payment->state;
}

/* From a whole row of lastro.payments. It gives the serials of its wallets, or 0, for the caller to
 * find. */
void payment_read(struct payment *payment, const struct db_rows *rows, uint32_t row,
                  struct arena *arena, int64_t serials[static 2]);

/* To and from the numbers that records keep. */
void legs_write(struct db_array *numbers, const struct leg *legs, uint32_t count);
struct leg *legs_read(const struct db_rows *rows, uint32_t row, int column, struct arena *arena,
                      uint32_t *count);

/* Appends it as a JSON object: as the API shows it or, given a type, as that event's payload. */
void payment_describe(struct buffer *out, const struct payment *payment, const char *event);
