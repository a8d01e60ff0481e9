/* Debian 12's libsodium and OpenSSL have no AEGIS, so this is the cipher's absorbing half, on the
 * processor's AES round. */
#include "api/native/checksum.h"

#include <stdint.h>
#include <string.h>

typedef uint8_t block __attribute__((vector_size(16)));

#if defined(__x86_64__)
#include <wmmintrin.h>

#define WITH_AES __attribute__((target("aes")))

WITH_AES static inline block aes_round(block state, block key)
{
    return (block)_mm_aesenc_si128((__m128i)state, (__m128i)key);
}

bool native_checksum_is_supported(void)
{
    return __builtin_cpu_supports("aes");
}
#elif defined(__aarch64__)
#include <arm_neon.h>
#include <sys/auxv.h>

#define WITH_AES __attribute__((target("+crypto")))

/* ARM adds the key before the round, where AEGIS wants it after. */
WITH_AES static inline block aes_round(block state, block key)
{
    return (block)vaesmcq_u8(vaeseq_u8((uint8x16_t)state, vdupq_n_u8(0))) ^ key;
}

bool native_checksum_is_supported(void)
{
    return (getauxval(AT_HWCAP) & HWCAP_AES) != 0;
}
#else
#error "TigerBeetle's client library exists only for x86-64 and AArch64"
#endif

enum { STEP_BYTES = 2 * sizeof(block), SETUP_STEPS = 10, FINAL_STEPS = 7 };

/* Spelt out, with no loop, so that the state stays in registers. */
WITH_AES __attribute__((always_inline)) static inline void step(block state[static 8], block first,
                                                                block second)
{
    block last = state[7];
    state[7] = aes_round(state[6], state[7]);
    state[6] = aes_round(state[5], state[6]);
    state[5] = aes_round(state[4], state[5]);
    state[4] = aes_round(state[3], state[4] ^ second);
    state[3] = aes_round(state[2], state[3]);
    state[2] = aes_round(state[1], state[2]);
    state[1] = aes_round(state[0], state[1]);
    state[0] = aes_round(last, state[0] ^ first);
}

static inline block load(const void *bytes)
{
    block value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

WITH_AES u128 native_checksum(const void *bytes, size_t size)
{
    /* The cipher's two constants: the Fibonacci numbers modulo 256. */
    const block early = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 121, 98};
    const block late = {219, 61, 24, 85, 109, 194, 47, 241, 32, 17, 49, 66, 115, 181, 40, 221};
    const block zero = {0};
    block state[8] = {zero, late, early, late, zero, early, late, early};
    for (int i = 0; i < SETUP_STEPS; i++) {
        step(state, zero, zero);
    }

    const uint8_t *next = bytes;
    size_t left = size;
    for (; left >= STEP_BYTES; left -= STEP_BYTES, next += STEP_BYTES) {
        step(state, load(next), load(next + sizeof(block)));
    }
    if (left > 0) {
        uint8_t padded[STEP_BYTES] = {0};
        memcpy(padded, next, left);
        step(state, load(padded), load(padded + sizeof(block)));
    }

    const uint64_t bit_counts[2] = {(uint64_t)size * 8, 0};
    block closing = state[2] ^ load(bit_counts);
    for (int i = 0; i < FINAL_STEPS; i++) {
        step(state, closing, closing);
    }
    block tag = state[0] ^ state[1] ^ state[2] ^ state[3] ^ state[4] ^ state[5] ^ state[6];
    u128 checksum = 0;
    memcpy(&checksum, &tag, sizeof checksum);
    return checksum;
}
