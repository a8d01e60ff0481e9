/* Runs a decoder as the relay does, and makes answers for an encoder, without a server. */
#pragma once

#include "api/codec.h"
#include "base/random.h"

struct decoding {
    bool accepted;
    struct gateway_call call;
    struct arena arena; /* The caller releases it. */
    struct error error;
};

/* Asserts that a refusal says why. */
void decoding_run(struct decoding *decoding,
                  bool (*decode)(struct codec_input *, const uint8_t *, size_t),
                  enum ledger_operation operation, const uint8_t *body, size_t size);

/* Zeroed room for a reference decoder's events, which it hands to the call. */
uint8_t *decoding_events(struct decoding *decoding, size_t count);

/* Whether a transfer posts a pending one, and so must state its amount. */
bool decoding_needs_amount(enum ledger_operation operation, const void *event);

/* Asserts that two accepted requests ask for the same thing. */
void decoding_assert_same(const struct decoding *ours, const struct decoding *reference);

/* A finished call whose numbers take every width, with every status and flag in time. */
struct gateway_call decoding_random_answer(struct random *random, enum ledger_operation operation,
                                           struct arena *arena);
