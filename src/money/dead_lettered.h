/* A payment whose request or verdict has become a dead letter goes to `review`, with its hold.
 *
 * It is never failed. A sink gives up only after trying, and nothing that it saves proves that no
 * try arrived: a crash or a restore forgets the latest ones, and other sinks have tries of their
 * own. */
#pragma once

#include "money/flow.h"

/* One batch of lastro.dead_lettered_payments. Instances may run it side by side. */
void dead_lettered_review(struct workplace *workplace);
