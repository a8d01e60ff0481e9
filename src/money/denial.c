#include "money/denial.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistr.h>

#include "events/catalogue.h"

bool deny(struct denial *denial, int status, const char *code, const char *format, ...)
{
    *denial = (struct denial){.code = code, .status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(denial->detail, sizeof denial->detail, format, arguments);
    va_end(arguments);
    /* A limit on its length may have cut a character in two. */
    uint8_t *detail = (uint8_t *)denial->detail;
    for (const uint8_t *cut; (cut = u8_check(detail, strlen(denial->detail))) != NULL;) {
        detail[cut - detail] = '?';
    }
    return false;
}

bool deny_for_database(struct denial *denial, const struct db *db)
{
    const struct db_error *error = db_error(db);
    bool is_uncertain = error->fault == DB_UNKNOWN;
    deny(denial, error->fault == DB_REFUSED ? 500 : 503, catalogue_code_of(error), "%s%s",
         is_uncertain ? "it may have been recorded, so repeat the same request with the same "
                        "Idempotency-Key, and do not pay another way: "
                      : "",
         error->cause.message);
    denial->is_uncertain = is_uncertain;
    return false;
}

bool deny_for_conflict(struct denial *denial)
{
    return deny(denial, 409, "idempotency_conflict",
                "this Idempotency-Key was used for another request");
}

bool deny_for_ledger(struct denial *denial)
{
    return deny(denial, 503, "ledger_unavailable", "the ledger did not answer in time");
}

bool deny_for_unknown_wallet(struct denial *denial)
{
    return deny(denial, 404, "wallet_not_found", "there is no such wallet");
}

bool deny_for_unknown_payment(struct denial *denial)
{
    return deny(denial, 404, "payment_not_found", "there is no such payment");
}

bool deny_for_halt(struct denial *denial, const char *why)
{
    return deny(denial, 503, "books_halted", "debits are stopped: %s", why);
}
