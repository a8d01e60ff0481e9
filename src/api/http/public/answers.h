/* Answers that the routes on the loop thread have in common. Those that fail are always false. */
#pragma once

#include <jansson.h>

#include "net/exchange.h"
#include "onboarding/limiter.h"

/* The values of RateLimit-Policy and RateLimit. */
struct limit_headers {
    char policy[96];
    char state[96];
    uint32_t wait_s;
};

struct limit_headers limit_headers_of(const struct verdict *verdict);

/* Adds those headers. A refusal also ends the exchange, with `advice` after its detail. */
bool answer_verdict(struct exchange *exchange, const struct verdict *verdict, const char *advice);

/* Takes the reference to `body`. */
void answer_json(struct exchange *exchange, int http_status, json_t *body);

/* Marked not_sent. */
bool answer_problem(struct exchange *exchange, int http_status, const char *code,
                    const char *detail);

/* For a job that never ran, or whose transaction failed. The database's words are not shown. */
void answer_failure(struct exchange *exchange, enum db_job_end end, const struct db_error *error);

/* Has `*holder` name the exchange until its caller goes away, and then NULL. */
void answer_later(struct exchange *exchange, struct exchange **holder);

/* RFC 3339, in UTC. */
json_t *answer_time(uint32_t wall_s);

/* A new anonymous device token, as {"device_token", "expires_at"}. */
json_t *answer_new_device(const struct limiter *limiter);
