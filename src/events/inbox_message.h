/* One message from the rail connector: its bytes, what they say, and what became of it. */
#pragma once

#include <jansson.h>

#include "db/pool.h"

enum { INBOX_MESSAGE_BYTES_MAX = 65536, INBOX_NAME_BYTES_MAX = 128, INBOX_DIGEST_BYTES = 17 };

enum inbox_door { INBOX_HTTP, INBOX_NATS, INBOX_REPLAY, INBOX_DOOR_COUNT };

/* The middle three are committed, and only they may be acknowledged. */
enum inbox_verdict {
    INBOX_UNDECIDED,
    INBOX_APPLIED,
    INBOX_DUPLICATE,
    INBOX_DEAD,
    INBOX_RETRY,
    INBOX_VERDICT_COUNT,
};

struct inbox_outcome {
    enum inbox_verdict verdict;
    const char *reason; /* Static. With the detail, for INBOX_DEAD and INBOX_RETRY. */
    char detail[256];
    int64_t attempts; /* Those charged so far, if this one was. */
    char dead_letter_id[UUID_TEXT_BYTES];
};

/* Its owner sets the first four and zeroes the rest. */
struct inbox_message {
    struct db_job job;
    enum inbox_door door;
    const void *bytes;
    size_t size;
    struct inbox_outcome outcome;

    /* These last while the pipeline runs. */
    json_t *json;      /* An object. */
    const char *event; /* These two point into it. */
    const char *id;
    void *state;                        /* Its handler's. */
    uint8_t digest[INBOX_DIGEST_BYTES]; /* See inbox_message_digest(). */
    uint32_t handler;
    uint32_t place;
};

/* Sets `json` and `event`, or fails the message. The caller releases `json` either way. */
bool inbox_message_parse(struct inbox_message *message);

/* INBOX_DIGEST_BYTES that stand for its content, whatever its spacing and key order. */
const uint8_t *inbox_message_digest(struct inbox_message *message);

/* Fails one message. The catalogue says what the code, which is static, leads to. The detail is
 * logged, so it may name a field but not quote one. Always false. */
__attribute__((format(printf, 3, 4))) bool inbox_fail(struct inbox_message *message,
                                                      const char *code, const char *format, ...);

/* A field that holds an identifier: 1 to 128 printable ASCII characters, with no space. NULL once
 * the message has been failed for the lack of it. */
const char *inbox_identifier(struct inbox_message *message, const char *field);
