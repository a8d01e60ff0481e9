/* The bytes of a webhook, signed to the Standard Webhooks scheme, and of its answer. No I/O. */
#pragma once

#include <llhttp.h>
#include <openssl/types.h>

#include "events/log.h"

enum { WEBHOOK_SECRET_BYTES = 32 };

/* Zero it first. */
struct webhook_secrets {
    EVP_MAC_CTX *current, *previous;
    uint64_t previous_until_ns; /* Monotonic. Until then, both sign. */
};

/* Each secret has WEBHOOK_SECRET_BYTES. `previous` is read only if it has time left. */
void webhook_secrets_set(struct webhook_secrets *secrets, const uint8_t *current,
                         const uint8_t *previous, int64_t previous_left_ms);
void webhook_secrets_release(struct webhook_secrets *secrets);

/* From whsec_ and Base64, as the API shows it. `text` may be NULL. */
bool webhook_secret_parse(const char *text, uint8_t secret[static WEBHOOK_SECRET_BYTES]);

/* Appends the start of every request to a URL that webhook_targets_check_url() has accepted. */
void webhook_request_begin(struct buffer *out, const char *url);

/* Appends the rest. */
void webhook_request_finish(struct buffer *out, const struct webhook_secrets *secrets,
                            const struct event *event);

/* What a webhook that has arrived offers as proof of its sender. A zeroed one proves nothing. */
struct webhook_proof {
    struct buffer message; /* The bytes that were signed. */
    char *signatures;
    uint64_t timestamp_s;
};

/* From the three headers, any of which may be NULL, and the body. */
void webhook_proof_init(struct webhook_proof *proof, const char *id, const char *timestamp,
                        const char *signatures, const void *body, size_t size);
void webhook_proof_release(struct webhook_proof *proof);

/* Whether one of its signatures is this secret's, and was made within five minutes of now. */
bool webhook_verify(const struct webhook_proof *proof, const uint8_t *secret, uint64_t wall_ns);

struct webhook_answer {
    llhttp_t parser;
    size_t size;
    long status;   /* 0 until a final one has come. */
    bool reusable; /* It has ended exactly, and the connection may carry another request. */
    char name[16]; /* Of the header being read. This and the next are cut to fit. */
    char retry_after[48];
};

void webhook_answer_init(struct webhook_answer *answer);

/* False once there is no point in reading more: it is whole, malformed or past 64 KiB. */
bool webhook_answer_read(struct webhook_answer *answer, const char *bytes, size_t size);

/* At most a day, and 0 if it asked for no wait. */
uint64_t webhook_answer_retry_after_ms(const struct webhook_answer *answer);
