/* What reconciliation has found: stored once, alerted once, and closed when it no longer holds. */
#pragma once

#include "money/denial.h"
#include "money/desk.h"

/* clang-format off */
/* X(constant, name, detail). Records store the names. */
#define FINDING_KINDS(X) \
    X(DIVERGENT_WALLET, "divergent_wallet", \
      "the wallet's account in the ledger does not have what the records say") \
    X(DIVERGENT_ACCOUNT, "divergent_account", \
      "an account of the chart differs from its journal by more than other findings explain") \
    X(ORPHAN_HOLD, "orphan_hold", "the ledger has an open hold that no payment accounts for") \
    X(UNRECORDED_TRANSFER, "unrecorded_transfer", "the ledger has a transfer with no record") \
    X(MISSING_TRANSFER, "missing_transfer", "the records have a transfer that the ledger lacks") \
    X(UNSETTLED_CREDIT, "unsettled_credit", "a credit is in no statement from the rail") \
    X(UNSETTLED_PAYMENT, "unsettled_payment", \
      "a payment booked as settled is in no statement from the rail") \
    X(MISSED_SETTLEMENT, "missed_settlement", "the rail has settled what the records have not") \
    X(MISMATCHED_SETTLEMENT, "mismatched_settlement", \
      "the rail has settled another amount than the records")

#define FINDING_CONSTANT(constant, ...) FINDING_##constant,
enum finding_kind { FINDING_KINDS(FINDING_CONSTANT) FINDING_KIND_COUNT };
/* clang-format on */

/* See lastro.findings. */
struct finding {
    enum finding_kind kind;
    u128 subject;
    int64_t debit, credit, amount, held, withheld;
    const char *rail_id;

    /* Once it is stored. */
    int64_t number;
    bool is_open;
    u128 adjustment;
    enum payment_state adjustment_state; /* PAYMENT_NEW for none. */
};

const char *finding_kind_name(enum finding_kind kind);

/* FINDING_KIND_COUNT for an unknown name. */
enum finding_kind finding_find_kind(const char *name);

static inline bool finding_is_of_transfer(enum finding_kind kind)
{
    return kind >= FINDING_ORPHAN_HOLD && kind <= FINDING_MISSING_TRANSFER;
}

static inline bool finding_is_of_rail(enum finding_kind kind)
{
    return kind >= FINDING_UNSETTLED_CREDIT;
}

/* The ledger's amounts are wider than the records': this stops far short of an overflow. */
int64_t finding_clamp(i128 amount);

/* The account's credits less its debits, likewise. */
int64_t finding_posted(const struct ledger_account *account);

/* Each takes a whole row of lastro.shown_findings. The second gives a new object. */
struct finding finding_read(const struct db_rows *rows, uint32_t row);
json_t *finding_describe(const struct db_rows *rows, uint32_t row);

/* For one that has just been stored: its event, and once that has committed, its log and count. */
void finding_announce(struct desk *desk, const struct finding *finding);
void finding_report(const struct finding *finding);

/* Registers the gauges of open findings, and sets them from the database. */
void findings_register_metrics(void);
void findings_measure(struct db *db);
