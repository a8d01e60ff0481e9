/* The simulated customers and operators, who use lastro's API as a real caller must: each call has
 * an idempotency key, and is repeated until its answer is certain. */
#pragma once

#include "cli/simulate/world.h"

struct callers {
    struct world *world;
    struct random random;
    struct pace pace;
    uint64_t unanswered;
};

void callers_init(struct callers *callers, struct world *world);

/* Makes the calls that are due. */
void callers_call(struct callers *callers);

/* Whether all of --count have been made and answered. */
bool callers_are_done(const struct callers *callers);
