#include "onboarding/seal.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#include "base/clock.h"

enum { PREFIX_LENGTH = 4, BASE64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

/* A token is its prefix and this, in base64. */
struct sealed {
    struct claims claims; /* Its numbers are big-endian. */
    struct digest signature;
};

_Static_assert(sizeof(struct sealed) == 56, "no padding");
_Static_assert(PREFIX_LENGTH + sodium_base64_ENCODED_LEN(sizeof(struct sealed), BASE64) <=
                   SEAL_TEXT_BYTES,
               "a token fits");

struct digest seal_digest(const struct seal_secret *secret, const char *purpose, const void *bytes,
                          size_t size)
{
    struct digest digest;
    crypto_generichash_state state;
    crypto_generichash_init(&state, secret->bytes, sizeof secret->bytes, sizeof digest);
    crypto_generichash_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, bytes, size);
    crypto_generichash_final(&state, digest.bytes, sizeof digest);
    return digest;
}

/* The digit is the version of the format. */
static void write_prefix(enum seal_kind kind, char text[static PREFIX_LENGTH + 1])
{
    memcpy(text, (const char[]){'l', (char)kind, '1', '_', '\0'}, PREFIX_LENGTH + 1);
}

void seal_write(const struct seal_secret *secret, enum seal_kind kind, const struct claims *claims,
                char text[static SEAL_TEXT_BYTES])
{
    struct sealed sealed = {.claims = *claims};
    sealed.claims.number = htobe32(claims->number);
    sealed.claims.expires_s = htobe32(claims->expires_s);
    write_prefix(kind, text);
    sealed.signature = seal_digest(secret, text, &sealed.claims, sizeof sealed.claims);
    sodium_bin2base64(text + PREFIX_LENGTH, SEAL_TEXT_BYTES - PREFIX_LENGTH,
                      (const uint8_t *)&sealed, sizeof sealed, BASE64);
}

bool seal_read(const struct seal_secret *secret, enum seal_kind kind, const char *text,
               uint64_t wall_ns, struct claims *claims)
{
    char prefix[PREFIX_LENGTH + 1];
    write_prefix(kind, prefix);
    struct sealed sealed;
    size_t size = 0;
    if (text == NULL || strncmp(text, prefix, PREFIX_LENGTH) != 0 ||
        sodium_base642bin((uint8_t *)&sealed, sizeof sealed, text + PREFIX_LENGTH,
                          strlen(text + PREFIX_LENGTH), " \r\n", &size, NULL, BASE64) != 0 ||
        size != sizeof sealed) {
        return false;
    }
    struct digest expected = seal_digest(secret, prefix, &sealed.claims, sizeof sealed.claims);
    sealed.claims.number = be32toh(sealed.claims.number);
    sealed.claims.expires_s = be32toh(sealed.claims.expires_s);
    if (crypto_verify_16(expected.bytes, sealed.signature.bytes) != 0 ||
        sealed.claims.expires_s * NS_PER_S <= wall_ns) {
        return false;
    }
    *claims = sealed.claims;
    return true;
}

struct claims seal_new_claims(uint64_t lifetime_s)
{
    struct claims claims = {.expires_s = (uint32_t)(clock_wall_ns() / NS_PER_S + 1 + lifetime_s)};
    randombytes_buf(&claims.nonce, sizeof claims.nonce);
    return claims;
}

struct digest seal_record_id(const struct seal_secret *secret, const struct claims *claims)
{
    return seal_digest(secret, "record", &claims->nonce, sizeof claims->nonce);
}
