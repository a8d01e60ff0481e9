/* Tries the schedules that have fallen due, in small batches at a steady pace, so that live
 * payments never wait behind much. Every instance has one. A lease leaves the work to one of them,
 * but only for the pace's sake: the wallets' locks keep any number of them from sending twice or
 * out of order. */
#pragma once

#include "money/money.h"

struct executor;

/* `url` and `money` must outlive it. */
struct executor *executor_start(const char *url, const struct money *money);

/* Waits for the batch in hand. Accepts NULL. */
void executor_stop(struct executor *executor);
