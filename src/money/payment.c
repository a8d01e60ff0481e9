#include "money/payment.h"

#include "base/assert.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"

enum { NUMBERS_PER_LEG = 4 };

#define TO(constant) (1U << PAYMENT_##constant)
#define KIND_ROW(constant, name) name,
#define STATE_ROW(constant, name, next) {name, next},

static const char *const kind_names[] = {PAYMENT_KINDS(KIND_ROW)};

static const struct {
    const char *name;
    unsigned next;
} states[] = {PAYMENT_STATES(STATE_ROW)};

const char *payment_kind_name(enum payment_kind kind)
{
    return kind_names[kind];
}

const char *payment_state_name(enum payment_state state)
{
    return states[state].name;
}

enum payment_kind payment_find_kind(const char *name)
{
    enum payment_kind kind = 0;
    while (kind < PAYMENT_KIND_COUNT && strcmp(kind_names[kind], name) != 0) {
        kind++;
    }
    return kind;
}

enum payment_state payment_find_state(const char *name)
{
    if (name == NULL) {
        return PAYMENT_NEW;
    }
    enum payment_state state = PAYMENT_NEW + 1;
    while (state < PAYMENT_STATE_COUNT && strcmp(states[state].name, name) != 0) {
        state++;
    }
    return state;
}

bool payment_may_move(enum payment_state from, enum payment_state to)
{
    return (states[from].next & 1U << to) != 0;
}

void legs_write(struct db_array *numbers, const struct leg *legs, uint32_t count)
{
    for (const struct leg *leg = legs; count > 0; leg++, count--) {
        db_array_add_integer(numbers, leg->code | (int64_t)leg->mode << 16 |
                                          (int64_t)leg->slot << 24 | (int64_t)leg->hold_slot << 32);
        db_array_add_integer(numbers, leg->debit);
        db_array_add_integer(numbers, leg->credit);
        db_array_add_integer(numbers, leg->amount);
    }
}

struct leg *legs_read(const struct db_rows *rows, uint32_t row, int column, struct arena *arena,
                      uint32_t *count)
{
    *count = db_item_count(rows, row, column) / NUMBERS_PER_LEG;
    struct leg *legs = arena_allocate(arena, *count * sizeof *legs);
    for (uint32_t i = 0; i < *count; i++) {
        int64_t packed = db_item(rows, row, column, i * NUMBERS_PER_LEG);
        legs[i] = (struct leg){
            .code = (uint16_t)packed,
            .mode = (uint8_t)(packed >> 16),
            .slot = (uint8_t)(packed >> 24),
            .hold_slot = (uint8_t)(packed >> 32),
            .debit = db_item(rows, row, column, i * NUMBERS_PER_LEG + 1),
            .credit = db_item(rows, row, column, i * NUMBERS_PER_LEG + 2),
            .amount = db_item(rows, row, column, i * NUMBERS_PER_LEG + 3),
        };
    }
    return legs;
}

void payment_read(struct payment *payment, const struct db_rows *rows, uint32_t row,
                  struct arena *arena, int64_t serials[static 2])
{
    int column = 0;
    *payment = (struct payment){0};
    payment->id = db_id(rows, row, column++);
    payment->key = db_id(rows, row, column++);
    payment->digest = db_id(rows, row, column++);
    payment->origin = db_id(rows, row, column++);
    serials[0] = db_integer(rows, row, column++);
    serials[1] = db_integer(rows, row, column++);
    payment->amount = db_integer(rows, row, column++);
    payment->fee = db_integer(rows, row, column++);
    payment->version = db_integer(rows, row, column++);
    payment->attempts = db_integer(rows, row, column++);
    payment->created_ns = db_time_ns(rows, row, column++);
    payment->changed_ns = db_time_ns(rows, row, column++);
    payment->due_ns = db_time_ns(rows, row, column++);
    payment->inbound = db_boolean(rows, row, column++);
    payment->kind = payment_find_kind(db_text(rows, row, column++));
    payment->state = payment_find_state(db_text(rows, row, column++));
    payment->next_state = payment_find_state(db_text(rows, row, column++));
    payment->reason = db_text(rows, row, column++);
    payment->rail_id = db_text(rows, row, column++);
    payment->legs = legs_read(rows, row, column++, arena, &payment->leg_count);
    payment->details = db_text(rows, row, column);
    ASSERT(payment->kind < PAYMENT_KIND_COUNT && payment->state < PAYMENT_STATE_COUNT &&
           payment->next_state < PAYMENT_STATE_COUNT);
}

/* The value needs no escaping. Nothing is added for NULL. */
static void add_word(struct buffer *out, const char *name, const char *value)
{
    if (value != NULL) {
        buffer_append_text(out, "\"");
        buffer_append_text(out, name);
        buffer_append_text(out, "\":\"");
        buffer_append_text(out, value);
        buffer_append_text(out, "\",");
    }
}

static void add_id(struct buffer *out, const char *name, u128 id)
{
    char text[UUID_TEXT_BYTES];
    if (id != 0) {
        id_to_text(id, text);
        add_word(out, name, text);
    }
}

static void add_amount(struct buffer *out, const char *name, int64_t units)
{
    char text[AMOUNT_TEXT_BYTES];
    amount_format(units, text);
    add_word(out, name, text);
}

static void add_instant(struct buffer *out, const char *name, uint64_t wall_ns)
{
    char text[INSTANT_TEXT_BYTES];
    instant_format(wall_ns, text);
    add_word(out, name, text);
}

void payment_describe(struct buffer *out, const struct payment *payment, const char *event)
{
    buffer_append_text(out, "{");
    add_word(out, "event", event);
    add_id(out, event != NULL ? "payment_id" : "id", payment->id);
    add_word(out, "kind", kind_names[payment->kind]);
    add_word(out, "direction", payment->inbound ? "in" : "out");
    add_word(out, "state", states[payment->state].name);
    add_word(out, "reason", payment_is_in_flight(payment) ? NULL : payment->reason);
    add_id(out, "wallet_id", payment->wallet != NULL ? payment->wallet->id : 0);
    add_id(out, "creditor_wallet_id",
           payment->other_wallet != NULL ? payment->other_wallet->id : 0);
    add_id(out, "original_payment_id", payment->origin);
    add_amount(out, "amount", payment->amount);
    add_amount(out, "fee", payment->fee);
    add_word(out, payment->kind == PAYMENT_TED ? "control_number" : "end_to_end_id",
             payment->rail_id);
    if (payment_is_stuck(payment)) {
        buffer_append_text(out, "\"stuck\":true,");
    }
    if (payment->state == PAYMENT_SCHEDULED) {
        add_instant(out, "next_try_at", payment->due_ns);
        add_word(out, "warning", "Nothing is held for this payment: have the funds on its day.");
    }
    add_instant(out, "created_at", payment->created_ns);
    add_instant(out, "changed_at", payment->changed_ns);
    /* The members of the details follow, if there are any, and then their closing brace. */
    out->size -= payment->details[1] == '}';
    buffer_append_text(out, payment->details + 1);
}
