#include "money/ids.h"

#include <sodium.h>
#include <string.h>

#include "base/clock.h"
#include "money/chart.h"

enum { MARK = 0x1a57, MARK_SHIFT = 96, MINUTE_SHIFT = 70, SLOT_BITS = 8, COUNT_BITS = 46 };
enum { CHART_FIRST_ID = 99999100 };

#define LOW_BITS(count) (((u128)1 << (count)) - 1)

static u128 assemble(uint64_t wall_ns, u128 tail)
{
    u128 minute = wall_ns / NS_PER_MINUTE & LOW_BITS(MARK_SHIFT - MINUTE_SHIFT);
    return (u128)MARK << MARK_SHIFT | minute << MINUTE_SHIFT |
           (tail & LOW_BITS(MINUTE_SHIFT - SLOT_BITS)) << SLOT_BITS;
}

u128 id_make(uint64_t wall_ns)
{
    /* It starts at random, in the lower half of its range, so that instances do not meet. */
    static uint64_t count;
    if (__atomic_load_n(&count, __ATOMIC_RELAXED) == 0) {
        uint64_t unset = 0;
        uint64_t start = 0;
        randombytes_buf(&start, sizeof start);
        __atomic_compare_exchange_n(&count, &unset, start >> (65 - COUNT_BITS), false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    }
    u128 millisecond = wall_ns % NS_PER_MINUTE / NS_PER_MS;
    return assemble(wall_ns,
                    millisecond << COUNT_BITS | __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED));
}

static u128 hash_parts(const void *first, size_t first_size, const char *second)
{
    crypto_generichash_state state;
    u128 hash = 0;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    crypto_generichash_update(&state, first, first_size);
    crypto_generichash_update(&state, (const unsigned char *)second, strlen(second));
    crypto_generichash_final(&state, (unsigned char *)&hash, sizeof hash);
    return hash;
}

u128 id_derive(uint32_t ledger, uint64_t wall_ns, const char *name)
{
    return assemble(wall_ns, hash_parts(&ledger, sizeof ledger, name));
}

bool id_is_ours(u128 id)
{
    return id >> MARK_SHIFT == MARK;
}

uint64_t id_time_ns(u128 id)
{
    return (uint64_t)((id & LOW_BITS(MARK_SHIFT)) >> MINUTE_SHIFT) * NS_PER_MINUTE;
}

u128 id_hash(const char *scope, const char *name)
{
    return hash_parts(scope, strlen(scope) + 1, name) | 1;
}

u128 id_restore(u128 low_bits)
{
    return (u128)MARK << MARK_SHIFT | (low_bits & LOW_BITS(MARK_SHIFT));
}

u128 id_of_ledger_account(u128 wallet_id)
{
    return id_restore(wallet_id);
}

u128 id_of_opening_balance(u128 wallet_id)
{
    return assemble(0,
                    (wallet_id & LOW_BITS(MARK_SHIFT)) >> (MARK_SHIFT - MINUTE_SHIFT + SLOT_BITS));
}

/* Several databases may share a cluster, each on its own ledger. */
static u128 first_chart_id(uint32_t ledger)
{
    return (u128)(ledger ^ ID_DEFAULT_LEDGER) << 64 | CHART_FIRST_ID;
}

u128 id_of_chart_account(uint32_t ledger, int64_t account)
{
    return first_chart_id(ledger) + (uint64_t)-account;
}

int64_t id_to_chart_account(uint32_t ledger, u128 id)
{
    u128 number = id - first_chart_id(ledger);
    bool is_listed = number < CHART_ACCOUNTS_MAX && chart_account_name(-(int64_t)number) != NULL;
    return is_listed ? -(int64_t)number : 0;
}

struct gateway_fence id_fence(uint32_t ledger)
{
    return (struct gateway_fence){
        .ledger = ledger,
        .records = {(u128)MARK << MARK_SHIFT, (u128)1 << MARK_SHIFT},
        .accounts = {first_chart_id(ledger), CHART_ACCOUNTS_MAX},
    };
}

static u128 read_base_36(const char *text)
{
    u128 value = 0;
    for (; *text != '\0'; text++) {
        value = value * 36 + (unsigned)(*text <= '9' ? *text - '0' : *text - 'A' + 10);
    }
    return value;
}

u128 id_of_account(const char *branch, const char *number)
{
    /* Twenty characters take 104 bits, and four take 21. */
    return (u128)1 << (branch[0] != '\0' ? 127 : 126) | read_base_36(branch) << 104 |
           read_base_36(number);
}
