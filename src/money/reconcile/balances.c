#include "money/reconcile/balances.h"

#include <sql.h>

#include "money/balance.h"

enum { LOOKS_MAX = 8 };

#define WALLET_COLUMNS                                                                             \
    "SELECT serial, id, ledger_account, settled, reserved, in_flight, version FROM "               \
    "lastro.wallets "

struct sighting {
    struct wallet wallet;
    bool has_finding;
};

static void read_wallet(struct wallet *wallet, const struct db_rows *rows, uint32_t row)
{
    int column = 0;
    wallet->serial = db_integer(rows, row, column++);
    wallet->id = db_id(rows, row, column++);
    wallet->ledger_account = db_id(rows, row, column++);
    wallet->settled = db_integer(rows, row, column++);
    wallet->reserved = db_integer(rows, row, column++);
    wallet->in_flight = db_integer(rows, row, column++);
    wallet->version = db_integer(rows, row, column);
}

struct finding balances_compare(const struct wallet *wallet, const struct ledger_account *account)
{
    u128 pending = account->debits_pending < INT64_MAX ? account->debits_pending : INT64_MAX;
    return (struct finding){
        .kind = FINDING_DIVERGENT_WALLET,
        .subject = wallet->id,
        .credit = wallet->serial,
        .amount = finding_clamp((i128)finding_posted(account) - wallet->settled),
        .held = finding_clamp((i128)pending - wallet->reserved),
    };
}

static struct ledger_account *look_up(struct check *check, const struct sighting *sightings,
                                      uint32_t count)
{
    u128 *ids = arena_allocate(&check->arena, count * sizeof *ids);
    struct ledger_account *accounts = arena_allocate(&check->arena, count * sizeof *accounts);
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = sightings[i].wallet.ledger_account;
    }
    return bridge_lookup(check->money->bridge, LEDGER_LOOKUP_ACCOUNTS, ids, count, accounts,
                         check_terms(check))
               ? accounts
               : NULL;
}

/* The records were read before the ledger. If they had nothing in flight and have not changed
 * since, the ledger was read while it had to agree. Leaves the wallets that need another look. */
static bool look(struct check *check, struct sighting *sightings, uint32_t *count)
{
    struct ledger_account *accounts = look_up(check, sightings, *count);
    struct db_array serials = {0};
    uint32_t suspect_count = 0;
    for (uint32_t i = 0; accounts != NULL && i < *count; i++) {
        const struct wallet *wallet = &sightings[i].wallet;
        if (sightings[i].has_finding || wallet->in_flight > 0 ||
            !balance_agrees(wallet, &accounts[i])) {
            db_array_add_integer(&serials, wallet->serial);
            accounts[suspect_count] = accounts[i];
            sightings[suspect_count++] = sightings[i];
        }
    }
    struct db_rows rows = {0};
    bool answered =
        accounts != NULL &&
        (suspect_count == 0 ||
         CHECK_READ(check, &rows, WALLET_COLUMNS "WHERE serial = ANY ($1) ORDER BY serial",
                    DB_INTEGERS(&serials)));
    db_array_release(&serials);
    if (!answered || rows.count != suspect_count) {
        return false;
    }
    *count = 0;
    for (uint32_t i = 0; i < suspect_count; i++) {
        const struct wallet *before = &sightings[i].wallet;
        struct sighting later = {.has_finding = sightings[i].has_finding};
        read_wallet(&later.wallet, &rows, i);
        if (before->in_flight > 0 || later.wallet.version != before->version) {
            sightings[(*count)++] = later;
        } else if (balance_agrees(before, &accounts[i])) {
            check_close(check, FINDING_DIVERGENT_WALLET, before->id);
        } else {
            check_find(check, balances_compare(before, &accounts[i]));
        }
    }
    return true;
}

static bool mark_findings(struct check *check, struct sighting *sightings, uint32_t count)
{
    struct db_rows rows;
    if (!CHECK_READ(check, &rows, sql_money_reconcile_divergent_wallets,
                    DB_INTEGER(sightings[0].wallet.serial),
                    DB_INTEGER(sightings[count - 1].wallet.serial))) {
        return false;
    }
    for (uint32_t row = 0, i = 0; row < rows.count; row++) {
        int64_t serial = db_integer(&rows, row, 0);
        while (sightings[i].wallet.serial < serial) {
            i++;
        }
        sightings[i].has_finding = sightings[i].wallet.serial == serial;
    }
    return true;
}

enum step_result balances_check_wallets(struct check *check, struct progress *progress)
{
    struct db_rows rows;
    if (!CHECK_READ(check, &rows, WALLET_COLUMNS "WHERE serial > $1 ORDER BY serial LIMIT $2",
                    DB_INTEGER(progress->after), DB_INTEGER(check->page))) {
        return STEP_FAILED;
    }
    uint32_t count = rows.count;
    if (count == 0) {
        return STEP_DONE;
    }
    struct sighting *sightings = arena_allocate_zeroed(&check->arena, count * sizeof *sightings);
    for (uint32_t row = 0; row < count; row++) {
        read_wallet(&sightings[row].wallet, &rows, row);
    }
    progress->after = sightings[count - 1].wallet.serial;
    progress->wallets += count;
    bool answered = mark_findings(check, sightings, count);
    for (int looks = 0; answered && count > 0 && looks < LOOKS_MAX; looks++) {
        answered = look(check, sightings, &count);
    }
    progress->busy_wallets += count;
    return !answered ? STEP_FAILED : rows.count < check->page ? STEP_DONE : STEP_MORE;
}
