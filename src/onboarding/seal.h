/* The tokens that lastro signs for the public, which any instance can check without the database,
 * and the keyed digests that name buckets. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEAL_SECRET_BYTES = 32, SEAL_TEXT_BYTES = 96 };

/* Each is the second letter of its tokens, which no other kind accepts. */
enum seal_kind {
    SEAL_SESSION = 's', /* Its subject is the user. */
    SEAL_DEVICE = 'd',
    SEAL_KNOWN_DEVICE = 'k', /* Its subject is the account's digest, its number the epoch. */
    SEAL_PASS = 'p',         /* Its subject is the event, in which it has a number. */
    SEAL_RESET = 'r',        /* Its subject is the user. */
};

struct seal_secret {
    uint8_t bytes[SEAL_SECRET_BYTES];
};

struct digest {
    uint8_t bytes[16];
};

/* Signed, but not hidden. */
struct claims {
    struct digest subject;
    struct digest nonce;
    uint32_t number;
    uint32_t expires_s; /* Since the Unix epoch. */
};

void seal_write(const struct seal_secret *secret, enum seal_kind kind, const struct claims *claims,
                char text[static SEAL_TEXT_BYTES]);

/* False for NULL, and for all but an unexpired token of this kind. */
bool seal_read(const struct seal_secret *secret, enum seal_kind kind, const char *text,
               uint64_t wall_ns, struct claims *claims);

/* Claims with a random nonce. */
struct claims seal_new_claims(uint64_t lifetime_s);

/* Digests of different purposes never match. */
struct digest seal_digest(const struct seal_secret *secret, const char *purpose, const void *bytes,
                          size_t size);

/* What the database keeps of a session or a reset, from which the token cannot be made again. */
struct digest seal_record_id(const struct seal_secret *secret, const struct claims *claims);
