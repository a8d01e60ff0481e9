#include "money/wallets/lifecycle.h"

#include <sql.h>

#include "base/memory.h"
#include "money/outbound.h"

static const struct {
    const char *action, *event;
} names[] = {
    [LIFECYCLE_BLOCK] = {"wallet.block", "wallet.blocked"},
    [LIFECYCLE_UNBLOCK] = {"wallet.unblock", "wallet.unblocked"},
    [LIFECYCLE_VERIFY] = {"wallet.verify", "wallet.verified"},
    [LIFECYCLE_UNVERIFY] = {"wallet.unverify", "wallet.unverified"},
    [LIFECYCLE_CLOSE] = {"wallet.close", "wallet.closed"},
};

struct change {
    struct errand errand;
    u128 wallet_id;
    enum lifecycle_step step;
    const struct action *action;
    struct wallet *wallet;
};

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_WALLET_ID, CONTAINER_OF(errand, struct change, errand)->wallet_id);
}

/* Whatever could add to these takes the wallet's lock first, and then finds it closed. */
static bool check_empty(struct desk *desk, const struct wallet *wallet, struct denial *denial)
{
    if (wallet->in_flight != 0 || wallet->reserved != 0 || wallet->withheld != 0) {
        return deny(denial, 409, "wallet_busy", "the wallet has money held or in flight");
    }
    if (wallet->standing.blocked != 0 || wallet->standing.overdraft_used != 0) {
        return deny(denial, 409, "wallet_not_empty", "the wallet has money blocked or overdrawn");
    }
    if (wallet->settled != 0) {
        return deny(denial, 409, "wallet_not_empty", "the wallet's balance is not zero");
    }
    struct db_rows waiting;
    DB_QUERY(desk->transaction, &waiting, sql_money_wallets_waiting, DB_INTEGER(wallet->serial));
    return waiting.count == 0 ||
           deny(denial, 409, "wallet_busy", "the wallet has a payment scheduled or under way");
}

static struct wallet changed(struct wallet wallet, enum lifecycle_step step)
{
    if (step == LIFECYCLE_VERIFY || step == LIFECYCLE_UNVERIFY) {
        wallet.verified = step == LIFECYCLE_VERIFY;
    } else {
        wallet.state = step == LIFECYCLE_BLOCK     ? WALLET_BLOCKED
                       : step == LIFECYCLE_UNBLOCK ? WALLET_ACTIVE
                                                   : WALLET_CLOSED;
    }
    wallet.is_changed = true;
    return wallet;
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct change *change = CONTAINER_OF(errand, struct change, errand);
    struct wallet *wallet = change->wallet = desk_wallet(desk, DESK_WALLET_ID, change->wallet_id);
    if (wallet == NULL || (wallet->state == WALLET_CLOSED && change->step != LIFECYCLE_CLOSE)) {
        outbound_check_wallet(wallet, &errand->denial);
        return;
    }
    struct wallet after = changed(*wallet, change->step);
    if ((after.state == wallet->state && after.verified == wallet->verified) ||
        (change->step == LIFECYCLE_CLOSE && !check_empty(desk, wallet, &errand->denial))) {
        return;
    }
    *wallet = after;
    desk_announce_wallet(desk, wallet, names[change->step].event);
    action_record_on(desk, change->action, names[change->step].action, wallet->id);
}

struct wallet *lifecycle_take_step(struct workplace *workplace, u128 wallet_id,
                                   enum lifecycle_step step, const struct action *action,
                                   struct denial *denial)
{
    static const struct flow flow = {.ask = ask, .decide = decide};
    struct change change = {.wallet_id = wallet_id, .step = step, .action = action};
    flow_transact(workplace, &flow, (struct errand *[]){&change.errand}, 1);
    *denial = change.errand.denial;
    return denial->code == NULL ? change.wallet : NULL;
}
