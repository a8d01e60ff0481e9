/* What the routes that list, and those that only read, share. */
#pragma once

#include "api/http/money/routes.h"
#include "money/listing.h"

/* A GET with the read scope. Its deadline is the database's, since no payment waits on it. */
void money_reading_add(const struct money_routes *routes, const char *path, const char *query,
                       void (*handle)(struct db *db, struct worker_call *call));

/* Answers with the listing if it was `made`, or else with its denial, and releases it. */
void money_answer_listing(struct worker_call *call, struct listing *listing, bool made);

/* Reads the call's listing, has `list` fill it, and answers. */
void money_list(struct db *db, struct worker_call *call,
                bool (*list)(const struct money *money, struct db *db, struct listing *listing));

/* The same, for a list that belongs to the path's {id}. */
void money_list_of(struct db *db, struct worker_call *call,
                   bool (*list)(struct db *db, u128 id, struct listing *listing));

/* money_answer(), with 200. */
void money_answer_object(struct worker_call *call, json_t *object, const struct denial *denial);
