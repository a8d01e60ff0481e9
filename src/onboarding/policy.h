/* Which buckets an anonymous request counts against, and the decision over them. No I/O: the
 * caller brings what the database knows, the buckets' contents and the time. */
#pragma once

#include "base/settings.h"
#include "onboarding/gcra.h"
#include "onboarding/seal.h"

enum {
    ACCOUNT_NAME_BYTES = 255,
    VENUES_MAX = 4, /* Events that can raise one network's budget at once. */
    DEVICE_LIFETIME_S = 3600,
    KNOWN_DEVICE_LIFETIME_S = 365 * 86400,
};

enum public_action { ACTION_DEVICE, ACTION_SIGNUP, ACTION_LOGIN, ACTION_RESET, ACTION_COUNT };

/* What a request showed. A token that is missing, forged or out of place is left zeroed. */
struct applicant {
    enum public_action action;
    u128 host;
    char account[ACCOUNT_NAME_BYTES]; /* For a login. */
    struct claims device, known_device, pass, reset;
};

/* What the database adds. */
struct standing {
    uint32_t epoch; /* Of the account's password; 0 if there is no such account. */
    bool pass_is_live;
    uint32_t venue_count;
    struct venue {
        struct digest id;
        uint32_t size;
        uint64_t ends_ns;
    } venues[VENUES_MAX];
};

/* How an admitted request ended. */
enum ending { ENDING_SUCCEEDED = 1, ENDING_FAILED, ENDING_UNTRIED };

/* What the database keeps for a bucket. */
struct cell {
    struct digest key;
    uint64_t full_ns;
    uint64_t expires_ns;
    bool changed;
};

struct bucket {
    struct digest key;
    const char *name; /* Static. */
    struct gcra_rule rule;
    uint64_t ends_ns;        /* If set, it never refills, and lasts until then. */
    enum ending refunded_on; /* Or 0. It is debited first so that a race cannot overdraw it. */
    struct cell *cell;       /* The caller sets it before a decision or a refund. */
};

/* In order: the account's buckets, which must all admit; then the applicant's own, which must all
 * admit unless one of the venues' does in their place. */
struct plan {
    struct bucket buckets[4 + VENUES_MAX];
    uint32_t account_end, own_end, count;
    uint32_t debited; /* A bit for each bucket that the decision took from. */
};

struct verdict {
    const char *bucket; /* Static: the one that refused, or else the one with least left. */
    uint64_t wait_ns;   /* As in struct gcra_step. */
    uint32_t quota;
    uint32_t window_s; /* 0 if it never refills. */
    uint32_t remaining;
    bool admitted;
    bool by_account; /* It would refuse this account from any network. */
};

/* Trims and folds an account's name. False if that leaves nothing, or too much. */
bool policy_read_account(const char *text, char account[static ACCOUNT_NAME_BYTES]);

/* Fills in the tokens, either of which may be NULL, once the rest is set. */
void policy_read_tokens(const struct seal_secret *secret, struct applicant *applicant,
                        const char *device_token, const char *pass);

/* The token that a successful login earns. */
void policy_write_known_device(const struct seal_secret *secret, const struct applicant *applicant,
                               uint32_t epoch, char text[static SEAL_TEXT_BYTES]);

/* What counts as one caller: an IPv4 address, or an IPv6 /64. */
u128 policy_network(u128 host);

void policy_plan(const struct settings *settings, const struct seal_secret *secret,
                 const struct applicant *applicant, const struct standing *standing,
                 struct plan *plan);

/* Debits every bucket that the request needs, or none. */
struct verdict policy_decide(struct plan *plan, uint64_t now_ns);

void policy_refund(const struct plan *plan, enum ending ending);

struct gcra_rule policy_per_minute(uint64_t count);
struct verdict policy_verdict(const char *bucket, struct gcra_rule rule, struct gcra_step step);
