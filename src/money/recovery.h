/* Looks again at each payment that has fallen due: sends a chain that is still in flight, and asks
 * the rail about one that has had no verdict. Every instance runs it. */
#pragma once

#include "db/task.h"
#include "money/money.h"

/* Started. `url` and `money` must outlive it. */
struct db_task *recovery_start(const char *url, struct money *money);
