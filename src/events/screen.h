/* The last word on whether an event may go out. Every sink asks it just before each attempt, be
 * that the first, a retry or a replay, because an event may order what should no longer be done. */
#pragma once

#include "events/log.h"

enum screen_verdict {
    SCREEN_SEND,
    SCREEN_DROP, /* The sink is done with it, unsent. */
    SCREEN_WAIT, /* It keeps its place in its key, uses no attempt, and is asked about again. */
};

enum { SCREEN_WAIT_MS = 500 };

struct screening {
    const struct event *event;
    enum screen_verdict verdict;
};

struct event_screen {
    /* Runs on the sink's thread, outside any transaction. The verdicts come in as SCREEN_SEND, and
     * the events in their order: once one waits, so must the later ones of its key. False if the
     * database failed, and then nothing may be sent. */
    bool (*judge)(struct db *db, struct screening *screenings, uint32_t count, void *context);
    void *context;
};
