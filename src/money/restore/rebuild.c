#include "money/restore/rebuild.h"

#include <sql.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "money/action.h"
#include "money/binding.h"
#include "money/ids.h"
#include "money/opening.h"
#include "money/posting.h"
#include "money/restore/difference.h"

enum { PAGE_WALLETS = 8000, PAGE_CHAINS = 2000, PAGE_PROBES = 8000, SENDS_MAX = 5 };
enum part { NOTED_FIRST, SENT, NOTED_LAST };

#define STEP_NS (60 * NS_PER_S)
#define SCAN_NS (NS_PER_S * 20 * 86400)

struct rebuild {
    const struct money *money;
    struct db *db;
    const struct rebuild_options *options;
    struct rebuild_report *report;
    struct error *error;
    u128 identity;

    u128 *ledger_accounts; /* By serial. */
    int64_t last_serial;
    u128 resume_after; /* The ledger has every transfer up to the one with this id. */
    struct buffer transfers;
    struct {
        i128 settled, held;
    } chart[CHART_ACCOUNTS_MAX];
};

static bool fail_for_database(const struct rebuild *rebuild)
{
    return error_set(rebuild->error, "cannot read the records: %s",
                     db_error(rebuild->db)->cause.message);
}

static bool fail_for_ledger(const struct rebuild *rebuild)
{
    return error_set(rebuild->error, "the ledger did not answer; run this again to go on");
}

static struct bridge_terms step_terms(void)
{
    return (struct bridge_terms){.deadline_ns = clock_monotonic_ns() + STEP_NS};
}

static void show(const struct rebuild *rebuild, const char *stage, uint64_t done, uint64_t total)
{
    rebuild->options->progress(rebuild->options->context, stage, done, total);
}

/* Accounts or transfers, both of which start with their id. */
static bool create(const struct rebuild *rebuild, enum ledger_operation operation,
                   const void *records, uint32_t count)
{
    struct gateway_create_result *results = memory_allocate((count + 1) * sizeof *results);
    uint32_t done = 0;
    for (int sends = 0; sends < SENDS_MAX; sends++) {
        bridge_create(rebuild->money->bridge, operation, records, count, results, step_terms());
        for (done = 0; done < count && (results[done].outcome == GATEWAY_CREATED ||
                                        results[done].outcome == GATEWAY_EXISTS);) {
            done++;
        }
        if (done == count || results[done].outcome == GATEWAY_FAILED) {
            break;
        }
    }
    if (done < count && results[done].outcome == GATEWAY_FAILED) {
        char id[U128_TEXT_BYTES];
        u128_format(*(const u128 *)((const char *)records + (size_t)done * LEDGER_RECORD_BYTES),
                    id);
        error_set(rebuild->error, "the ledger refused %s %s: %s",
                  operation == LEDGER_CREATE_ACCOUNTS ? "account" : "the chain of transfer", id,
                  results[done].reason);
    } else if (done < count) {
        fail_for_ledger(rebuild);
    }
    free(results);
    return done == count;
}

static bool check_target(struct rebuild *rebuild)
{
    const struct money *money = rebuild->money;
    struct ledger_query_filter filter = {.ledger = money->ledger, .limit = 1};
    struct ledger_account anchor;
    struct ledger_account first = {0};
    struct ledger_transfer newest;
    uint32_t count = 0;
    if (!binding_find_account(money, rebuild->db, CHART_ANCHOR, &anchor, rebuild->error)) {
        return false;
    }
    if (!bridge_query(money->bridge, LEDGER_QUERY_ACCOUNTS, &filter, &first, &count,
                      step_terms()) ||
        !difference_read_newest(money, rebuild->db, &newest)) {
        return fail_for_ledger(rebuild);
    }
    if (anchor.id != 0 && anchor.user_data_128 == rebuild->identity) {
        return error_set(rebuild->error, "this ledger has these books already, and a rebuild needs "
                                         "an empty one; to compare the two, run lastro reconcile");
    }
    if (count > 0 && (first.user_data_128 != rebuild->identity || anchor.id != 0)) {
        return error_set(rebuild->error,
                         "ledger %u here has accounts already, and a rebuild needs it empty",
                         money->ledger);
    }
    rebuild->report->was_resumed = count > 0;
    rebuild->resume_after = newest.id;
    return true;
}

static bool check_unspent(struct rebuild *rebuild, const struct ledger_transfer *probes,
                          uint32_t count)
{
    struct gateway_create_result *results = memory_allocate((count + 1) * sizeof *results);
    bridge_create(rebuild->money->bridge, LEDGER_CREATE_TRANSFERS, probes, count, results,
                  step_terms());
    bool is_unspent = true;
    for (uint32_t i = 0; is_unspent && i < count; i++) {
        is_unspent = results[i].outcome == GATEWAY_UNKNOWN
                         ? fail_for_ledger(rebuild)
                         : results[i].status != TRANSFER_ID_ALREADY_FAILED ||
                               error_set(rebuild->error,
                                         "this ledger has refused a payment that is still in "
                                         "flight, which spent its id there; empty it again");
    }
    free(results);
    return is_unspent;
}

/* No lookup shows a spent id. A transfer with nothing but that id does, and is always refused. */
static bool check_chains_in_flight(struct rebuild *rebuild)
{
    struct db_rows rows;
    if (!DB_READ(rebuild->db, &rows,
                 "SELECT id, legs FROM lastro.payments WHERE next_state IS NOT NULL")) {
        return fail_for_database(rebuild);
    }
    bool is_unspent = true;
    for (uint32_t row = 0; is_unspent && row < rows.count;) {
        struct arena arena = {0};
        struct ledger_transfer *probes = arena_allocate(&arena, PAGE_PROBES * sizeof *probes);
        uint32_t count = 0;
        for (; row < rows.count && count + POSTING_LEGS_MAX <= PAGE_PROBES; row++) {
            uint32_t leg_count = 0;
            const struct leg *legs = legs_read(&rows, row, 1, &arena, &leg_count);
            for (uint32_t i = 0; i < leg_count; i++) {
                probes[count++] =
                    (struct ledger_transfer){.id = db_id(&rows, row, 0) | legs[i].slot};
            }
        }
        is_unspent = check_unspent(rebuild, probes, count);
        arena_release(&arena);
    }
    rebuild->report->in_flight = rows.count;
    return is_unspent;
}

static bool survey(struct rebuild *rebuild)
{
    struct db_rows rows;
    if (!DB_READ(rebuild->db, &rows, sql_money_restore_rebuild_survey)) {
        return fail_for_database(rebuild);
    }
    rebuild->report->wallets = (uint64_t)db_integer(&rows, 0, 0);
    rebuild->last_serial = db_integer(&rows, 0, 1);
    rebuild->report->overdrawn = (uint64_t)db_integer(&rows, 0, 2);
    rebuild->report->chains = (uint64_t)db_integer(&rows, 0, 3);
    return db_integer(&rows, 0, 4) == 0 ||
           error_set(rebuild->error, "lastro serve is running on this database; stop it first");
}

/* Before the ledger is touched, so that a run which is cut short is on the record too. There is no
 * token: the login names the person, even through sudo. */
static bool record_action(const struct rebuild *rebuild)
{
    struct db_rows role;
    if (!DB_READ(rebuild->db, &role, "SELECT current_user::text")) {
        return fail_for_database(rebuild);
    }
    char login[64];
    char who[192];
    if (getlogin_r(login, sizeof login) != 0) {
        snprintf(login, sizeof login, "uid %u", getuid());
    }
    snprintf(who, sizeof who, "%s, as database role %s", login, db_text(&role, 0, 0));
    const char *reason = rebuild->options->reason;
    json_t *request = json_pack("{s:o}", "reason",
                                json_string_nocheck(reason != NULL ? reason : "none was given"));
    struct denial denial;
    struct action action;
    bool recorded = action_read(&action, &(struct fields){request, "", &denial}, who) &&
                    (rebuild->options->dry_run ||
                     action_commit(rebuild->db, &action, money_now_ns(rebuild->money),
                                   "ledger.rebuild", NULL, &denial));
    json_decref(request);
    return recorded || error_set(rebuild->error, "%s", denial.detail);
}

static bool fail_for_change(const struct rebuild *rebuild)
{
    return error_set(rebuild->error, "the records have changed since this rebuild began; stop "
                                     "every server, and start again on an empty ledger");
}

static bool create_accounts(struct rebuild *rebuild, const struct wallet *wallets, uint32_t count,
                            struct ledger_account *accounts)
{
    for (uint32_t i = 0; i < count; i++) {
        if (wallets[i].serial > rebuild->last_serial) {
            return fail_for_change(rebuild);
        }
        rebuild->ledger_accounts[wallets[i].serial] = wallets[i].ledger_account;
        accounts[i] = opening_account(rebuild->money->ledger, &wallets[i]);
        accounts[i].flags = wallets[i].settled < wallets[i].reserved ? 0 : accounts[i].flags;
    }
    return rebuild->resume_after != 0 || create(rebuild, LEDGER_CREATE_ACCOUNTS, accounts, count);
}

static bool fail_for_balance(const struct rebuild *rebuild, const char *whose, const char *name)
{
    return error_set(rebuild->error,
                     "the balance of %s %s is not what its postings sum to, so the records are "
                     "damaged or have changed; no server will start on this ledger",
                     whose, name);
}

static i128 settled_in(const struct ledger_account *account)
{
    return (i128)(account->credits_posted - account->debits_posted);
}

static bool verify_accounts(struct rebuild *rebuild, const struct wallet *wallets, uint32_t count,
                            struct ledger_account *accounts)
{
    u128 *ids = memory_allocate(count * sizeof *ids);
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = wallets[i].ledger_account;
    }
    bool answered = bridge_lookup(rebuild->money->bridge, LEDGER_LOOKUP_ACCOUNTS, ids, count,
                                  accounts, step_terms());
    free(ids);
    for (uint32_t i = 0; answered && i < count; i++) {
        /* What a chain in flight has reserved is not in the ledger yet. */
        u128 reserved = (u128)wallets[i].reserved;
        if (accounts[i].id == 0 || settled_in(&accounts[i]) != wallets[i].settled ||
            accounts[i].debits_pending > reserved ||
            (accounts[i].debits_pending < reserved && wallets[i].in_flight == 0)) {
            char id[UUID_TEXT_BYTES];
            id_to_text(wallets[i].id, id);
            return fail_for_balance(rebuild, "wallet", id);
        }
    }
    return answered || fail_for_ledger(rebuild);
}

/* In the order of their accounts' ids, which the ledger takes fastest. */
static bool visit_wallets(struct rebuild *rebuild, const char *stage,
                          bool (*visit)(struct rebuild *rebuild, const struct wallet *wallets,
                                        uint32_t count, struct ledger_account *accounts))
{
    struct wallet *wallets = memory_allocate(PAGE_WALLETS * sizeof *wallets);
    struct ledger_account *accounts = memory_allocate(PAGE_WALLETS * sizeof *accounts);
    struct db_rows rows = {.count = PAGE_WALLETS};
    bool going = true;
    u128 from = 1;
    for (uint64_t done = 0; going && rows.count == PAGE_WALLETS; done += rows.count) {
        show(rebuild, stage, done, rebuild->report->wallets);
        db_start(rebuild->db, clock_monotonic_ns() + STEP_NS);
        going = DB_READ(rebuild->db, &rows,
                        "SELECT * FROM lastro.wallets WHERE ledger_account >= $1 "
                        "ORDER BY ledger_account LIMIT $2",
                        DB_ID(from), DB_INTEGER(PAGE_WALLETS)) ||
                fail_for_database(rebuild);
        for (uint32_t row = 0; going && row < rows.count; row++) {
            wallet_read(&wallets[row], &rows, row);
            from = wallets[row].ledger_account + 1;
        }
        going = going && (rows.count == 0 || visit(rebuild, wallets, rows.count, accounts));
    }
    free(accounts);
    free(wallets);
    return going;
}

static void count_leg(struct rebuild *rebuild, const struct leg *leg)
{
    bool ends_hold = leg->mode == LEG_POST || leg->mode == LEG_VOID;
    int64_t moved = leg->mode == LEG_HOLD || leg->mode == LEG_VOID ? 0 : leg->amount;
    rebuild->report->transfers++;
    rebuild->report->open_holds += (uint64_t)((leg->mode == LEG_HOLD) - ends_hold);
    if (leg->debit < 0) {
        rebuild->chart[-leg->debit].settled -= moved;
        rebuild->chart[-leg->debit].held +=
            (i128)((leg->mode == LEG_HOLD) - ends_hold) * leg->amount;
    }
    if (leg->credit < 0) {
        rebuild->chart[-leg->credit].settled += moved;
    }
}

/* `wallets` has room for the two that a chain may touch. */
static bool name_wallet(const struct rebuild *rebuild, struct wallet *wallets, int64_t account)
{
    if (account < 0) {
        return account > -CHART_ACCOUNTS_MAX;
    }
    struct wallet *wallet = &wallets[wallets[0].serial != 0 && wallets[0].serial != account];
    bool is_known = account <= rebuild->last_serial && rebuild->ledger_accounts[account] != 0 &&
                    (wallet->serial == 0 || wallet->serial == account);
    wallet->serial = account;
    wallet->ledger_account = is_known ? rebuild->ledger_accounts[account] : 0;
    return is_known;
}

static bool add_chain(struct rebuild *rebuild, struct payment payment)
{
    struct wallet wallets[2] = {0};
    payment.wallet = &wallets[0];
    payment.other_wallet = &wallets[1];
    for (const struct leg *leg = payment.legs; leg < payment.legs + payment.leg_count; leg++) {
        if (!name_wallet(rebuild, wallets, leg->debit) ||
            !name_wallet(rebuild, wallets, leg->credit)) {
            return fail_for_change(rebuild);
        }
        count_leg(rebuild, leg);
    }
    size_t size = payment.leg_count * sizeof(struct ledger_transfer);
    struct ledger_transfer *transfers = (void *)buffer_reserve(&rebuild->transfers, size);
    posting_write_transfers(rebuild->money->ledger, &payment, transfers);
    if (rebuild->resume_after == 0) {
        rebuild->transfers.size += size;
    } else if (payment.leg_count > 0 &&
               transfers[payment.leg_count - 1].id == rebuild->resume_after) {
        rebuild->resume_after = 0;
    }
    return true;
}

static bool add_posting(struct rebuild *rebuild, const struct db_rows *rows, uint32_t row,
                        struct arena *arena)
{
    enum part part = (enum part)db_integer(rows, row, 0);
    struct payment payment = {
        .id = db_id(rows, row, 1), .key = db_id(rows, row, 2), .origin = db_id(rows, row, 3)};
    struct leg *legs = payment.legs = legs_read(rows, row, 4, arena, &payment.leg_count);
    uint32_t count = payment.leg_count;
    uint32_t sent_count = payment.leg_count = posting_count_transfers(&payment);
    if (part == SENT) {
        return add_chain(rebuild, payment);
    }
    bool added = true;
    for (uint32_t i = sent_count; added && i < count; i++) {
        legs[i].mode = LEG_SINGLE;
        payment.legs = &legs[i];
        payment.leg_count = 1;
        added = (legs[i].debit > 0) != (part == NOTED_LAST) || add_chain(rebuild, payment);
    }
    return added;
}

static bool replay_page(struct rebuild *rebuild, const struct db_rows *rows, uint64_t *done)
{
    struct arena arena = {0};
    bool going = true;
    rebuild->transfers.size = 0;
    for (uint32_t row = 0; going && row < rows->count; row++) {
        going = add_posting(rebuild, rows, row, &arena);
        *done += db_integer(rows, row, 0) == SENT;
    }
    arena_release(&arena);
    return going && create(rebuild, LEDGER_CREATE_TRANSFERS, rebuild->transfers.data,
                           (uint32_t)(rebuild->transfers.size / sizeof(struct ledger_transfer)));
}

/* The one transaction that waits for the ledger. It only reads, and nothing else is running. */
static bool replay_chains(struct rebuild *rebuild)
{
    char fetch[32];
    snprintf(fetch, sizeof fetch, "FETCH %d FROM chains", PAGE_CHAINS);
    db_start(rebuild->db, clock_monotonic_ns() + SCAN_NS);
    struct db_transaction *transaction = db_begin(rebuild->db);
    DB_QUEUE(transaction, NULL, "SET LOCAL cursor_tuple_fraction = 1");
    DB_QUEUE(transaction, NULL, sql_money_restore_rebuild_chains);
    bool going = true;
    uint64_t done = 0;
    for (uint32_t count = PAGE_CHAINS; going && count == PAGE_CHAINS;) {
        struct db_rows rows;
        show(rebuild, "chains replayed", done, rebuild->report->chains);
        going = (DB_QUERY(transaction, &rows, fetch) || fail_for_database(rebuild)) &&
                replay_page(rebuild, &rows, &done);
        count = rows.count;
        db_rows_keep(rebuild->db, &rows);
        db_rows_free(&rows);
    }
    db_rollback(transaction);
    return going && ((rebuild->resume_after == 0 && done == rebuild->report->chains) ||
                     fail_for_change(rebuild));
}

static bool verify_chart(struct rebuild *rebuild)
{
    for (int number = 1; number < CHART_ACCOUNTS_MAX; number++) {
        const char *name = chart_account_name(-number);
        struct ledger_account account = {0};
        if (name != NULL &&
            !binding_find_account(rebuild->money, rebuild->db, -number, &account, rebuild->error)) {
            return false;
        }
        if (settled_in(&account) != rebuild->chart[number].settled ||
            (i128)account.debits_pending != rebuild->chart[number].held) {
            return fail_for_balance(rebuild, "the account", name != NULL ? name : "unknown");
        }
    }
    return true;
}

static bool anchor(struct rebuild *rebuild)
{
    struct rebuild_report before = *rebuild->report;
    uint64_t timestamp = 0;
    db_start(rebuild->db, clock_monotonic_ns() + SCAN_NS);
    return survey(rebuild) &&
           ((before.chains == rebuild->report->chains &&
             before.wallets == rebuild->report->wallets) ||
            fail_for_change(rebuild)) &&
           binding_create_anchor(rebuild->money, rebuild->db, rebuild->identity, &timestamp,
                                 rebuild->error) &&
           (DB_WRITE(rebuild->db, NULL, "UPDATE lastro.ledger_watch SET rebuilt_at = $1",
                     DB_INTEGER(timestamp)) ||
            fail_for_database(rebuild));
}

bool rebuild_run(struct money *money, struct db *db, const struct rebuild_options *options,
                 struct rebuild_report *report, struct error *error)
{
    struct binding binding;
    db_start(db, clock_monotonic_ns() + SCAN_NS);
    if (!binding_read(db, &binding, error)) {
        return false;
    }
    if (binding.ledger == 0) {
        return error_set(error, "this database has no books to replay; check DATABASE_URL");
    }
    money->ledger = binding.ledger;
    *report = (struct rebuild_report){0};
    struct rebuild rebuild = {money, db, options, report, error, .identity = binding.identity};
    bool is_ready = check_target(&rebuild) && survey(&rebuild) &&
                    check_chains_in_flight(&rebuild) && record_action(&rebuild);
    if (!is_ready || options->dry_run) {
        return is_ready;
    }
    rebuild.ledger_accounts = memory_allocate_zeroed((size_t)rebuild.last_serial + 1, sizeof(u128));
    bool rebuilt = binding_create_chart(money, db, binding.identity, error) &&
                   visit_wallets(&rebuild, "accounts created", create_accounts) &&
                   replay_chains(&rebuild) &&
                   visit_wallets(&rebuild, "balances verified", verify_accounts) &&
                   verify_chart(&rebuild) && anchor(&rebuild);
    free(rebuild.ledger_accounts);
    buffer_release(&rebuild.transfers);
    return rebuilt;
}
