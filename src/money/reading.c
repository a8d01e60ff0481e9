#include "money/reading.h"

static struct wallet *sketch_wallet(int64_t serial, u128 id, struct arena *arena)
{
    if (serial == 0) {
        return NULL;
    }
    struct wallet *wallet = arena_allocate(arena, sizeof *wallet);
    *wallet = (struct wallet){.serial = serial, .id = id};
    return wallet;
}

struct payment *reading_payment(const struct db_rows *rows, uint32_t row, struct arena *arena)
{
    struct payment *payment = arena_allocate(arena, sizeof *payment);
    int64_t serials[2];
    int last = db_column_count(rows) - 1;
    payment_read(payment, rows, row, arena, serials);
    payment->wallet = sketch_wallet(serials[0], db_id(rows, row, last - 1), arena);
    payment->other_wallet = sketch_wallet(serials[1], db_id(rows, row, last), arena);
    return payment;
}

struct payment *reading_find_payment(struct db *db, u128 id, struct arena *arena,
                                     struct denial *denial)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT * FROM lastro.shown_payments WHERE id = $1", DB_ID(id))) {
        deny_for_database(denial, db);
        return NULL;
    }
    if (rows.count == 0) {
        deny_for_unknown_payment(denial);
        return NULL;
    }
    return reading_payment(&rows, 0, arena);
}
