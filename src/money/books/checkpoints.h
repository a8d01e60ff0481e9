/* Sealing the books and summing what is sealed, so that a sum costs only the postings since.
 * Sealing is one short transaction that waits for the open desks; summing holds nobody up. */
#pragma once

#include "db/task.h"
#include "money/money.h"

/* Started: it makes a checkpoint for each hour that had postings, and more in a busy one. Every
 * instance runs it. `url` and `money` must outlive it. */
struct db_task *checkpoints_start(const char *url, struct money *money);

enum checkpoints_result { CHECKPOINTS_REACHED, CHECKPOINTS_BEHIND, CHECKPOINTS_FAILED };

/* Seals all before `until_ns`, which must have passed, and sums toward it for about a second. If
 * that leaves it behind, `*summed_ns` says how far it has come, or is 0 if sealing has to wait. */
enum checkpoints_result checkpoints_reach(struct db *db, uint64_t until_ns, uint64_t *summed_ns);
