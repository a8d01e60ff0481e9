/* Runs reconciliation on whichever instance holds its lease: a paced pass every so often, and at
 * full speed the passes that somebody waits for and the rail's statements. */
#pragma once

#include "db/task.h"
#include "money/denial.h"
#include "money/money.h"

struct reconciler;

/* Started, and named in `money` for those who would wake it. Both arguments must outlive it. */
struct reconciler *reconciler_start(const char *url, struct money *money);

/* Accepts NULL. */
void reconciler_destroy(struct reconciler *reconciler);

/* After work has been left for it. One on another instance sees it within a second. */
void reconciler_wake(const struct money *money);

/* Asks for a pass that starts from now on, and gives its number. */
bool reconciler_ask(const struct money *money, struct db *db, bool in_full, int64_t *pass);
