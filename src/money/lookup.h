/* A question to the connector about a key or a dynamic code, asked ahead of a payment, so that the
 * payer can see the holder first. It holds no money, and one payment may use its answer. */
#pragma once

#include "money/flow.h"
#include "money/initiation.h"

/* See lastro.key_lookups. Its text lasts as long as the desk or rows that it came from. */
struct lookup {
    u128 id, digest, wallet_id;
    uint64_t created_ns;
    uint64_t expires_ns; /* Of the wait for an answer and then, if it resolved, of the answer. */
    uint64_t resolved_ns;
    const char *reason; /* Why it failed, or NULL. */
    struct initiation initiation;
    const char *end_to_end_id; /* This and the creditor, once it has resolved. */
    struct party creditor;
};

struct lookup_request {
    struct errand errand;
    u128 key; /* Or zero. */
    struct lookup asked;
    struct map *earlier;
    const struct lookup *lookup; /* Unless it is denied. */
};

/* Fills a zeroed request, or denies its errand. The Idempotency-Key may be NULL. */
bool lookup_read_request(struct lookup_request *request, const json_t *body, const char *principal,
                         const char *idempotency_key);

/* For the errands of requests. */
extern const struct flow lookup_flow;

/* That the wallet may ask. */
bool lookup_check_payer(struct desk *desk, const struct wallet *wallet, struct denial *denial);

/* Puts the question to the connector. The event's key is `subject`. */
void lookup_ask_connector(struct desk *desk, u128 lookup_id, u128 subject,
                          const struct initiation *initiation, const struct wallet *payer);

/* Puts the look-ups that have these ids in the map, and releases the ids. With none it asks
 * nothing. Whoever will conclude one must lock it. */
void lookup_load(struct desk *desk, struct db_array *ids, bool locks, struct map *found);

/* False if it is denied. */
bool lookup_find(struct db *db, u128 id, struct arena *arena, struct lookup *lookup,
                 struct denial *denial);

bool lookup_is_waiting(const struct lookup *lookup, uint64_t now_ns);

/* Stores and announces the answer to one that is waiting. With no finding, there is no such key. */
void lookup_conclude(struct desk *desk, struct lookup *lookup, const struct key_finding *finding);

/* That this wallet may pay with it now. It may be NULL. */
bool lookup_check_usable(const struct lookup *lookup, u128 wallet_id, uint64_t now_ns,
                         struct denial *denial);

/* A new object, as the API shows it. */
json_t *lookup_describe(const struct lookup *lookup, uint64_t now_ns);

/* Deletes a batch of those that expired over a day ago, since they name other people. */
void lookup_prune(const struct money *money, struct db *db);
