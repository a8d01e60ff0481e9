/* Decides whether a client is served and what its request asks of the ledger. A request is judged
 * whole, before any part of it is sent. No I/O and no state. */
#pragma once

#include "api/native/frame.h"
#include "ledger/schema.h"

/* Why a client must go. */
struct native_refusal {
    enum native_reason reason; /* What the client is told. */
    const char *name;          /* For metrics and the log. */
    const char *detail;
};

enum native_verdict {
    NATIVE_ACCEPTED,
    NATIVE_REFUSED_OLD_RELEASE,
    NATIVE_REFUSED_NEW_RELEASE,
    NATIVE_REFUSED_OPERATION,
    NATIVE_REFUSED_CHANGE_EVENTS,
    NATIVE_REFUSED_BODY,
    NATIVE_REFUSED_IMPORT,
    NATIVE_REFUSED_BATCH_SIZE,
    NATIVE_REFUSED_WRITE,
    NATIVE_REFUSED_FENCED,
    NATIVE_REFUSED_REPLY_DROPPED,
    NATIVE_VERDICT_COUNT,
};

/* By verdict. NATIVE_ACCEPTED has no entry. */
extern const struct native_refusal native_refusals[NATIVE_VERDICT_COUNT];

struct native_policy {
    uint32_t batch_max; /* The most creates that the ledger takes in one batch. */
    bool read_only;
};

struct native_plan {
    enum ledger_operation operation; /* Unless batch_count is 0. */
    uint32_t batch_count;            /* 0 for a request that the ledger has no part in. */
    uint32_t reply_body_bytes_max;
};

enum native_verdict native_judge_release(uint32_t release);

/* `body` is intact and 16-byte aligned. Fills `plan` if the request is accepted. */
enum native_verdict native_plan_request(const struct native_header *header, const uint8_t *body,
                                        struct native_policy policy, struct native_plan *plan);
