#include "money/import/accounts.h"

#include "brazil/amount.h"
#include "money/ids.h"

enum { PAGE_TRANSFERS = 4096, CANDIDATES_PER_PAGE = 100 };

/* An account to adopt, which is wound back to the cut-over. */
struct candidate {
    struct import_row *row;
    i128 balance, held;
};

struct winding {
    const struct workplace *workplace;
    struct map candidates;
    struct ledger_transfer *transfers;
    uint64_t through; /* Every transfer up to this has been taken back. */
};

static struct bridge_terms terms_of(const struct workplace *workplace)
{
    return (struct bridge_terms){db_deadline_ns(workplace->db), workplace->bulk};
}

static bool check_adopted(struct import_row *row, const struct ledger_account *account,
                          uint32_t ledger, uint64_t cut_over_ns)
{
    struct denial *denial = &row->errand.denial;
    if (account->id == 0) {
        return deny(denial, 422, "account_not_found", "the ledger has no such account");
    }
    if (account->ledger != ledger) {
        return deny(denial, 422, "wrong_ledger",
                    "the account is on ledger %u, and MONEY_LEDGER is %u", account->ledger, ledger);
    }
    if ((account->flags & ACCOUNT_DEBITS_MUST_NOT_EXCEED_CREDITS) == 0) {
        return deny(denial, 422, "account_unguarded",
                    "the account lacks debits_must_not_exceed_credits, on which the guard relies; "
                    "import the wallet with a balance instead");
    }
    if ((account->flags & ACCOUNT_CLOSED) != 0) {
        return deny(denial, 422, "account_closed", "the account is closed");
    }
    if (account->credits_pending != 0) {
        return deny(denial, 422, "open_holds",
                    "the account has pending credits; post or void them");
    }
    return account->timestamp <= cut_over_ns ||
           deny(denial, 422, "moved_since_cut_over", "the account was created after the cut-over");
}

/* Only a restored database meets transfers of our own here. It adopts them afterwards. */
static void take_back(struct candidate *candidate, const struct ledger_transfer *transfer)
{
    if (candidate == NULL) {
        return;
    }
    if (!id_is_ours(transfer->id)) {
        char id[U128_TEXT_BYTES];
        u128_format(transfer->id, id);
        deny(&candidate->row->errand.denial, 422, "moved_since_cut_over",
             "the account has transfer %s, from after the cut-over; stop whatever writes to it, "
             "and choose a later one",
             id);
        return;
    }
    bool is_debit = transfer->debit_account_id == candidate->row->wallet.ledger_account;
    i128 amount = (i128)transfer->amount;
    if ((transfer->flags & (TRANSFER_PENDING | TRANSFER_VOID_PENDING_TRANSFER)) == 0) {
        candidate->balance += is_debit ? amount : -amount;
    }
    if (is_debit && (transfer->flags & TRANSFER_PENDING) != 0) {
        candidate->held -= amount;
    } else if (is_debit && transfer->pending_id != 0) {
        candidate->held += amount;
    }
}

/* One request, if the ledger has been quiet since. `*is_whole` is false if it is so busy
 * that asking for each account costs less. */
static bool wind_by_ledger(struct winding *winding, bool *is_whole)
{
    const struct money *money = winding->workplace->money;
    uint32_t count = PAGE_TRANSFERS;
    uint32_t pages = 1 + winding->candidates.count / CANDIDATES_PER_PAGE;
    for (uint32_t page = 0; page < pages && count == PAGE_TRANSFERS; page++) {
        struct ledger_query_filter filter = {
            .ledger = money->ledger, .timestamp_min = winding->through + 1, .limit = count};
        if (!bridge_query(money->bridge, LEDGER_QUERY_TRANSFERS, &filter, winding->transfers,
                          &count, terms_of(winding->workplace))) {
            return false;
        }
        for (const struct ledger_transfer *each = winding->transfers;
             each < winding->transfers + count; each++) {
            take_back(map_find(&winding->candidates, each->debit_account_id), each);
            take_back(map_find(&winding->candidates, each->credit_account_id), each);
            winding->through = each->timestamp;
        }
    }
    *is_whole = count < PAGE_TRANSFERS;
    return true;
}

static bool wind_by_account(const struct winding *winding, struct candidate *candidate)
{
    struct ledger_account_filter filter = {.account_id = candidate->row->wallet.ledger_account,
                                           .timestamp_min = winding->through + 1,
                                           .limit = PAGE_TRANSFERS,
                                           .flags = ACCOUNT_FILTER_DEBITS | ACCOUNT_FILTER_CREDITS};
    uint32_t count = PAGE_TRANSFERS;
    while (count == PAGE_TRANSFERS && candidate->row->errand.denial.code == NULL) {
        if (!bridge_query(winding->workplace->money->bridge, LEDGER_GET_ACCOUNT_TRANSFERS, &filter,
                          winding->transfers, &count, terms_of(winding->workplace))) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            take_back(candidate, &winding->transfers[i]);
            filter.timestamp_min = winding->transfers[i].timestamp + 1;
        }
    }
    return true;
}

static void take_balance(const struct candidate *candidate)
{
    struct import_row *row = candidate->row;
    struct denial *denial = &row->errand.denial;
    if (denial->code != NULL) {
        return;
    }
    if (candidate->held != 0) {
        deny(denial, 422, "open_holds", "the account has pending debits; post or void them");
    } else if (candidate->balance < 0 || candidate->balance > AMOUNT_UNITS_MAX) {
        deny(denial, 422, "balance_out_of_range", "the account has more than 9999999999.99");
    } else if (row->has_balance && row->balance != candidate->balance) {
        char text[AMOUNT_TEXT_BYTES];
        amount_format((int64_t)candidate->balance, text);
        deny(denial, 422, "balance_differs", "the account had %s at the cut-over", text);
    } else {
        row->balance = (int64_t)candidate->balance;
    }
}

/* After the accounts were read, so that it meets every transfer that their balances include. */
static bool wind_back(struct winding *winding, struct candidate *candidates)
{
    bool is_whole = false;
    if (!wind_by_ledger(winding, &is_whole)) {
        return false;
    }
    for (uint32_t i = 0; i < winding->candidates.count; i++) {
        if (!is_whole && !wind_by_account(winding, &candidates[i])) {
            return false;
        }
        take_balance(&candidates[i]);
    }
    return true;
}

bool import_check_accounts(struct workplace *workplace, struct import *import,
                           struct denial *denial)
{
    const struct money *money = workplace->money;
    struct arena *arena = &workplace->arena;
    u128 *ids = arena_allocate(arena, import->count * sizeof *ids);
    struct ledger_account *accounts = arena_allocate(arena, import->count * sizeof *accounts);
    struct candidate *candidates = arena_allocate(arena, import->count * sizeof *candidates);
    uint32_t count = 0;
    for (struct import_row *row = import->rows; row < import->rows + import->count; row++) {
        if (row->errand.denial.code == NULL && row->standing == IMPORT_NEW) {
            candidates[count].row = row;
            ids[count++] = row->wallet.ledger_account;
        }
    }
    if (!bridge_lookup(money->bridge, LEDGER_LOOKUP_ACCOUNTS, ids, count, accounts,
                       terms_of(workplace))) {
        return deny_for_ledger(denial);
    }
    struct winding winding = {workplace, .through = import->cut_over_ns};
    for (uint32_t i = 0; i < count; i++) {
        struct import_row *row = candidates[i].row;
        const struct ledger_account *account = &accounts[i];
        if (!row->adopts && account->credits_posted != 0) {
            deny(&row->errand.denial, 409, "ledger_is_ahead",
                 "the ledger has this wallet's money already; run lastro restore show");
        } else if (row->adopts && check_adopted(row, account, money->ledger, import->cut_over_ns)) {
            struct candidate *candidate = &candidates[winding.candidates.count];
            *candidate =
                (struct candidate){row, (i128)(account->credits_posted - account->debits_posted),
                                   (i128)account->debits_pending};
            map_put(&winding.candidates, arena, account->id, candidate);
        }
    }
    if (winding.candidates.count == 0) {
        return true;
    }
    winding.transfers = arena_allocate(arena, PAGE_TRANSFERS * sizeof *winding.transfers);
    return wind_back(&winding, candidates) || deny_for_ledger(denial);
}
