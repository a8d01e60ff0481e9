/* The verdict on each chain of a create, from the ledger's word on each event.
 *
 * Any status but `created` breaks a chain, `exists` included, and the legs after it are never
 * looked at. So `exists, linked_event_failed, ...` proves only that the first leg is stored: the
 * chain is a replay if the other legs are looked up and found stored with it, as submitted. */
#pragma once

#include "gateway/call.h"

/* Whether the events would behave the same with other calls' events before and after them. */
bool chains_are_self_contained(const struct gateway_call *call);

/* Fills one result for each event. Chains that may be replays are left unknown; returns whether
 * there are any. */
bool chains_judge(const struct gateway_call *call, const struct ledger_create_result *answers,
                  struct gateway_create_result *results);

/* Writes the ids to look up for those chains, at most two an event, and returns their count. */
uint32_t chains_list_evidence(const struct gateway_call *call,
                              const struct ledger_create_result *answers, u128 *ids);

/* Settles those chains, given one record for each of those ids, zeroed where there is none. */
void chains_judge_replays(const struct gateway_call *call,
                          const struct ledger_create_result *answers, const void *evidence,
                          struct gateway_create_result *results);
