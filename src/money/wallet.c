#include "money/wallet.h"

#include "base/assert.h"
#include "brazil/calendar.h"

static const char *const state_names[WALLET_STATE_COUNT] = {"active", "blocked", "closed"};

const char *wallet_state_name(enum wallet_state state)
{
    return state_names[state];
}

static enum wallet_state find_state(const char *name)
{
    enum wallet_state state = 0;
    while (strcmp(state_names[state], name) != 0) {
        state++;
        ASSERT(state < WALLET_STATE_COUNT);
    }
    return state;
}

void wallet_read(struct wallet *wallet, const struct db_rows *rows, uint32_t row)
{
    int column = 0;
    *wallet = (struct wallet){0};
    wallet->serial = db_integer(rows, row, column++);
    wallet->id = db_id(rows, row, column++);
    wallet->ledger_account = db_id(rows, row, column++);
    wallet->account = db_id(rows, row, column++);
    wallet->settled = db_integer(rows, row, column++);
    wallet->reserved = db_integer(rows, row, column++);
    wallet->withheld = db_integer(rows, row, column++);
    wallet->in_flight = db_integer(rows, row, column++);
    wallet->version = db_integer(rows, row, column++);
    wallet->booked_ns = db_time_ns(rows, row, column++);
    wallet->created_ns = db_time_ns(rows, row, column++);
    wallet->cut_over = (uint64_t)db_integer(rows, row, column++);
    standing_read(&wallet->standing, rows, row, column++);
    wallet->digest = db_id(rows, row, column++);
    wallet->verified = db_boolean(rows, row, column++);
    wallet->state = find_state(db_text(rows, row, column++));
    wallet->ispb = db_text(rows, row, column++);
    wallet->branch = db_text(rows, row, column++);
    wallet->number = db_text(rows, row, column++);
    wallet->name = db_text(rows, row, column++);
    wallet->tax_id = db_text(rows, row, column);
}

json_t *wallet_describe(const struct wallet *wallet, uint32_t ledger)
{
    char id[UUID_TEXT_BYTES];
    char ledger_account[U128_TEXT_BYTES];
    char created_at[INSTANT_TEXT_BYTES];
    id_to_text(wallet->id, id);
    u128_format(wallet->ledger_account, ledger_account);
    instant_format(wallet->created_ns, created_at);
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:{s:s, s:s}, s:b, s:s, s:I, s:I, s:s}", "id",
                     id, "state", state_names[wallet->state], "ispb", wallet->ispb, "branch",
                     wallet->branch, "number", wallet->number, "account_type", "TRAN", "holder",
                     "name", wallet->name, "tax_id", wallet->tax_id, "verified", wallet->verified,
                     "ledger_account_id", ledger_account, "ledger", (json_int_t)ledger, "version",
                     (json_int_t)wallet->version, "created_at", created_at);
}

json_t *wallet_as_party(const struct wallet *wallet)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "ispb", wallet->ispb, "branch",
                     wallet->branch, "number", wallet->number, "account_type", "TRAN", "tax_id",
                     wallet->tax_id, "name", wallet->name);
}
