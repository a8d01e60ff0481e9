#include "money/reconcile/balances.h"

#include <sql.h>

#include "money/balance.h"
#include "money/ids.h"
#include "money/reconcile/transfers.h"

__extension__ typedef __int128 i128;

enum { LOOKS_MAX = 8, RECENT_POSTINGS_MAX = 20000 };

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

static i128 net_of(const struct ledger_account *account)
{
    return finding_clamp((i128)(account->credits_posted - account->debits_posted));
}

struct finding balances_compare(const struct wallet *wallet, const struct ledger_account *account)
{
    u128 pending = account->debits_pending < INT64_MAX ? account->debits_pending : INT64_MAX;
    return (struct finding){
        .kind = FINDING_DIVERGENT_WALLET,
        .subject = wallet->id,
        .credit = wallet->serial,
        .amount = finding_clamp(net_of(account) - wallet->settled),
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

/* What the records allow an account to have had when the ledger was read. */
struct range {
    i128 least, most;
};

static void judge_account(struct check *check, int64_t account, const struct ledger_account *seen,
                          struct range range)
{
    u128 id = id_of_chart_account(check->money->ledger, account);
    i128 net = net_of(seen);
    i128 gap = net < range.least ? net - range.least : net > range.most ? net - range.most : 0;
    if (gap != 0 || seen->id == 0) {
        check_find(check, (struct finding){FINDING_DIVERGENT_ACCOUNT, id, .credit = account,
                                           .amount = finding_clamp(gap)});
    } else if (range.least == range.most) {
        check_close(check, FINDING_DIVERGENT_ACCOUNT, id);
    }
}

/* These accounts never stand still. But a chain that the ledger had before they were read is surely
 * in them, and any other that the records know of afterwards may be. */
enum step_result balances_check_chart(struct check *check, struct progress *progress)
{
    u128 ids[CHART_ACCOUNTS_MAX];
    struct ledger_account accounts[CHART_ACCOUNTS_MAX];
    struct range ranges[CHART_ACCOUNTS_MAX];
    for (int64_t number = 0; number < CHART_ACCOUNTS_MAX; number++) {
        ids[number] = id_of_chart_account(check->money->ledger, -number);
        ranges[number] = (struct range){progress->chart_sums[number], progress->chart_sums[number]};
    }
    uint64_t newest = 0;
    struct db_rows rows;
    if (!transfers_find_newest(check, &newest) ||
        !bridge_lookup(check->money->bridge, LEDGER_LOOKUP_ACCOUNTS, ids, CHART_ACCOUNTS_MAX,
                       accounts, check_terms(check)) ||
        !DB_READ(check->db, &rows, sql_money_reconcile_chart_since,
                 DB_TIME(progress->booked_through_ns), DB_INTEGER(newest),
                 DB_INTEGER(RECENT_POSTINGS_MAX))) {
        return STEP_FAILED;
    }
    for (uint32_t row = 0; row < rows.count; row++) {
        int64_t number = -db_integer(&rows, row, 0);
        if (db_boolean(&rows, row, 3)) {
            return STEP_DONE; /* Tracing is too far behind. */
        }
        if (number < CHART_ACCOUNTS_MAX) {
            ranges[number].least += db_integer(&rows, row, 1);
            ranges[number].most += db_integer(&rows, row, 2);
        }
    }
    for (int64_t number = 0; number < CHART_ACCOUNTS_MAX; number++) {
        if (chart_account_name(-number) != NULL) {
            judge_account(check, -number, &accounts[number], ranges[number]);
        }
    }
    return STEP_DONE;
}
