/* Changing a wallet's limits, its overdraft, and whether its credits are blocked as they arrive. */
#pragma once

#include "money/action.h"
#include "money/flow.h"

struct terms_change {
    struct errand errand;
    u128 wallet_id;
    struct action action;

    /* What to change. */
    bool has_limit[LIMIT_COUNT], has_overdraft, has_caution;
    int64_t limits[LIMIT_COUNT], overdraft;
    bool is_cautious;

    const struct wallet *wallet; /* Afterwards. */
};

/* Each fills a change that has only its wallet's id, or denies its errand. The body must outlive
 * it. */
bool terms_read_limits(struct terms_change *change, const json_t *body, const char *principal);
bool terms_read_overdraft(struct terms_change *change, const json_t *body, const char *principal);
bool terms_read_caution(struct terms_change *change, const json_t *body, const char *principal);

extern const struct flow terms_flow;

/* A new object with all three. */
json_t *terms_describe(const struct money *money, const struct wallet *wallet, uint64_t now_ns);

/* A new object. */
json_t *terms_describe_overdraft(const struct wallet *wallet);
