#include "net/budget.h"

enum {
    MIB = 1024 * 1024,
    ASSURED_BYTES = 64 * 1024,
    SHORTAGE_MS = 2000,
    SHORTAGE_PATIENCE_MS = 1000,
};

static struct pool {
    size_t connection_max;
    size_t total_max;
    size_t held;
    uint64_t short_until_ms;
} pools[] = {
    [false] = {.connection_max = 1 * MIB, .total_max = 16 * MIB},
    [true] = {.connection_max = 48 * MIB, .total_max = 128 * MIB},
};

bool budget_has_room(const struct budget *budget, size_t extra, uint64_t now_ms)
{
    struct pool *pool = &pools[budget->trusted];
    size_t wanted = budget->held + extra;
    if (wanted <= ASSURED_BYTES) {
        return true;
    }
    if (wanted > pool->connection_max) {
        return false;
    }
    if (pool->held + extra > pool->total_max) {
        pool->short_until_ms = now_ms + SHORTAGE_MS;
        return false;
    }
    return true;
}

void budget_charge(struct budget *budget, size_t *charged, size_t bytes)
{
    budget->held += bytes - *charged;
    pools[budget->trusted].held += bytes - *charged;
    *charged = bytes;
}

void budget_trust(struct budget *budget)
{
    pools[budget->trusted].held -= budget->held;
    budget->trusted = true;
    pools[budget->trusted].held += budget->held;
}

uint64_t budget_patience_ms(const struct budget *budget, uint64_t usual_ms, uint64_t now_ms)
{
    bool hoarding = budget->held > ASSURED_BYTES && now_ms < pools[budget->trusted].short_until_ms;
    return hoarding && usual_ms > SHORTAGE_PATIENCE_MS ? SHORTAGE_PATIENCE_MS : usual_ms;
}
