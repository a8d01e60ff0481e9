/* What the simulated rail and the simulated callers share: the clock, lastro's wallets, the people
 * at other institutions, and the count of what has happened. */
#pragma once

#include "base/random.h"
#include "cli/simulate/courier.h"

#define WORLD_ISPB "99999A04" /* Of every stranger's institution. */

struct world {
    const struct settings *settings;
    struct courier *courier;
    int64_t clock_offset_ns;
    uint64_t unique;
    json_t *wallets; /* The active ones, as last listed. */
    json_t *listed;  /* Those of the listing that is under way, or NULL. */
    uint64_t next_listing_ns;
    json_t *counts;
};

/* How fast to make things, and how many have been made. Zero it, then set `per_s`. */
struct pace {
    uint64_t per_s, made, counted_ns;
};

/* One of several things to do, and how many times in the sum of the weights. */
struct deed {
    uint64_t weight;
    bool (*perform)(void *context, const json_t *wallet); /* False if it cannot be done yet. */
};

/* The member, or "" if it is not a string. */
static inline const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_text_of(object, name);
    return text != NULL ? text : "";
}

bool world_init(struct world *world, const struct settings *settings, struct error *error);
void world_release(struct world *world);

/* Opens the wallets of --open-wallets, which are the same ones in every run. */
void world_open_wallets(struct world *world);

/* Lists the wallets again, if it is time to. */
void world_refresh(struct world *world);

uint64_t world_now_ns(const struct world *world);

/* Moves the clock forward to this instant, so that it follows a sandbox's. */
void world_catch_up(struct world *world, uint64_t wall_ns);

/* For ids. It does not come from the seed, so that a second run does not repeat the first's. */
uint64_t world_unique(struct world *world);

void world_count(struct world *world, const char *what);

/* A generator that depends only on the seed and the name. */
struct random world_dice(const struct world *world, const char *name);

/* New values: an account at another institution, and reais from 0.01 to `most_centavos`. */
json_t *world_stranger(struct random *random);
json_t *world_amount(struct random *random, int64_t most_centavos);

/* Does the deeds that are due, each for some wallet, within --count. The first can always be done.
 * While lastro is behind, none is due. */
void world_perform(struct world *world, struct pace *pace, struct random *random,
                   const struct deed *deeds, size_t deed_count, void *context);
