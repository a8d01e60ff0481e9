#include "money/balance.h"

#include "base/log.h"
#include "base/metrics.h"
#include "money/listing.h"
#include "money/rules/terms.h"

bool balance_find_wallet(struct db *db, u128 id, struct wallet *wallet, struct denial *denial)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT * FROM lastro.wallets WHERE id = $1", DB_ID(id))) {
        return deny_for_database(denial, db);
    }
    if (rows.count == 0) {
        return deny_for_unknown_wallet(denial);
    }
    wallet_read(wallet, &rows, 0);
    return true;
}

bool balance_agrees(const struct wallet *wallet, const struct ledger_account *account)
{
    return account->id != 0 && account->debits_pending == (u128)wallet->reserved &&
           (i128)(account->credits_posted - account->debits_posted) == wallet->settled;
}

/* Only if the records stood still while the ledger was read. */
static bool diverges(struct db *db, const struct wallet *wallet,
                     const struct ledger_account *account)
{
    struct wallet later = {0};
    struct denial ignored;
    return wallet->in_flight == 0 && !balance_agrees(wallet, account) &&
           balance_find_wallet(db, wallet->id, &later, &ignored) &&
           later.version == wallet->version;
}

json_t *balance_describe(const struct money *money, struct db *db, u128 id, struct denial *denial)
{
    struct wallet wallet = {0};
    struct ledger_account account;
    if (!balance_find_wallet(db, id, &wallet, denial)) {
        return NULL;
    }
    if (!bridge_lookup(money->bridge, LEDGER_LOOKUP_ACCOUNTS, &wallet.ledger_account, 1, &account,
                       money_terms(db))) {
        deny_for_ledger(denial);
        return NULL;
    }
    bool is_divergent = diverges(db, &wallet, &account);
    if (is_divergent) {
        char text[UUID_TEXT_BYTES];
        id_to_text(id, text);
        LOG(LOG_ERROR, "balance_diverges", LOG_TEXT("wallet_id", text));
        metric_add(money->divergences, 1);
    }
    i128 in_ledger =
        (i128)(account.credits_posted - account.debits_posted - account.debits_pending);
    int64_t available = wallet_spendable(&wallet);
    available = in_ledger < available ? (int64_t)in_ledger : available;

    bool has_overdraft = wallet.standing.overdraft_limit > 0 || wallet.standing.overdraft_used > 0;
    json_t *described = wallet_describe(&wallet, money->ledger);
    json_object_set_new(described, "balance",
                        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o*, s:b}", "available",
                                  listing_json_amount(available > 0 ? available : 0), "held",
                                  listing_json_amount(wallet.reserved), "withheld",
                                  listing_json_amount(wallet.withheld), "total",
                                  listing_json_amount(wallet.settled), "blocked",
                                  listing_json_amount(wallet.standing.blocked), "overdraft",
                                  has_overdraft ? terms_describe_overdraft(&wallet) : NULL,
                                  "divergent", is_divergent));
    return described;
}
