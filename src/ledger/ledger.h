/* The one interface to a ledger, with TigerBeetle and the embedded ledger behind it.
 *
 * Work happens on the back end's own threads. Its owner submits requests to a session, is woken,
 * and collects them. One thread at a time calls these functions; only the two that close block. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/list.h"
#include "ledger/schema.h"

enum ledger_reply {
    LEDGER_ANSWERED,
    LEDGER_NOT_SENT, /* The session was already dead. Nothing was applied. */
    LEDGER_REFUSED,  /* The ledger cannot do this now (a full disk). Nothing was applied. */
    LEDGER_LOST,     /* No answer will come. It may have been applied. */
};

/* One batch: an open chain ends with it, and its first event decides whether it is an import.
 * The submitter owns the request and its memory, which must stay put until it is collected or
 * its session is closed. */
struct ledger_request {
    enum ledger_operation operation;
    uint32_t event_count; /* At most ledger_events_max(); exactly 1 for a query. */
    const void *events;   /* 16-byte aligned. A filter's limit is at most LEDGER_BATCH_MAX. */
    void *results;        /* 16-byte aligned, with room for ledger_results_max() results. */

    enum ledger_reply reply;
    uint32_t result_count;
    const char
        *cause; /* Why it was refused or lost: a static sentence. NULL if the session died. */

    struct list link;                   /* The back end's, while submitted. */
    _Alignas(16) uint8_t back_end[128]; /* Likewise. */
};

enum ledger_session_state {
    LEDGER_SESSION_CONNECTING, /* For as long as the ledger is silent. */
    LEDGER_SESSION_READY,
    LEDGER_SESSION_DEAD, /* For good. Requests already submitted still come back. */
};

struct ledger_session_status {
    enum ledger_session_state state;
    uint32_t batch_max; /* Once ready: the most creates in one request. */
    const char *cause;  /* Once dead: why. Lives as long as the session. */
};

/* Called from any thread when a request can be collected or the session's state has changed. */
typedef void ledger_wake(void *context);

/* Each back end's own structs begin with these two. */
struct ledger {
    const struct ledger_methods *methods;
};

struct ledger_session {
    const struct ledger_methods *methods;
};

struct ledger_methods {
    /* Never fails: a session that cannot start becomes dead. */
    struct ledger_session *(*session_open)(struct ledger *ledger, ledger_wake *wake, void *context);

    struct ledger_session_status (*session_status)(struct ledger_session *session);

    /* Only once the session has been ready. Several requests may be out at once; those of one
     * operation and size run in the order given. Each comes back exactly once. */
    void (*submit)(struct ledger_session *session, struct ledger_request *request);

    /* The next finished request, or NULL. */
    struct ledger_request *(*collect)(struct ledger_session *session);

    /* Abandons what is outstanding, which may still be applied. Once this returns, no request
     * is touched and no wake is called. */
    void (*session_close)(struct ledger_session *session);

    /* After every session is closed. */
    void (*close)(struct ledger *ledger);
};
