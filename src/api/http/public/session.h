/* Who is signed in. The loop thread checks a token's signature and counts the call, so that no
 * stranger reaches the database; the worker then checks that the session is still open. */
#pragma once

#include "api/http/public/public.h"

/* Its text is the connection's: see db_start(). */
struct person {
    u128 id; /* 0 if the call has been refused. */
    u128 wallet_id;
    const char *email, *name, *tax_id;
    bool is_verified;
};

/* The guard of every route whose context is a struct public_api. */
bool session_admit(struct exchange *exchange, void *context);

/* Fills in a person for each call and counts it against their budget, or refuses it. */
void session_find_all(struct db *db, struct worker_call **calls, uint32_t count,
                      struct person *people);
