/* What a protocol supplies to carry ledger calls, and the rules and wording that its decoder
 * shares with the others. Codecs do no I/O. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "gateway/call.h"

/* A request being decoded into a call. */
struct codec_input {
    struct gateway_call *call; /* Zeroed but for its operation. */
    struct arena *arena;       /* Holds the events. */

    /* Where the decoder is, for messages: inside `parent`, at `index` if that is a list. */
    const char *parent;
    int32_t index;

    bool too_many;       /* It was refused for having more events than any ledger takes. */
    struct error *error; /* Or for this, which starts with the path of the field at fault. */
};

enum { CODEC_NO_INDEX = -1 };

struct codec {
    /* Sets the call's events and options. Takes time in proportion to the body, and no memory
     * but the events'. */
    bool (*decode)(struct codec_input *input, const uint8_t *body, size_t size);

    /* Appends the results of a call that has no error. */
    void (*encode)(const struct gateway_call *call, struct buffer *out);

    const char *content_type;
};

/* The most events in a create or a lookup, on any ledger. */
static inline uint32_t codec_events_max(enum ledger_operation operation)
{
    return ledger_operations[operation].kind == LEDGER_LOOKUP ? GATEWAY_CHUNKED_IDS_MAX
                                                              : LEDGER_BATCH_MAX;
}

/* What a create or a lookup calls its list of events. */
static inline const char *codec_list_name(enum ledger_operation operation)
{
    const struct ledger_record *event = ledger_operations[operation].event;
    return event != NULL ? event->plural : "ids";
}

/* Sets the error for a field of the current place or, with NULL, for the place itself. Always
 * returns false, as do the two below. */
__attribute__((cold, format(printf, 3, 4))) bool
codec_refuse(struct codec_input *input, const char *field, const char *format, ...);

__attribute__((cold)) bool codec_refuse_range(struct codec_input *input, const char *field,
                                              size_t field_size);

__attribute__((cold)) bool codec_refuse_count(struct codec_input *input);

/* Gives a query its one event, zeroed, for the decoder to fill. */
void *codec_start_filter(struct codec_input *input);

/* Checks a whole event of a create. `given` has a bit for each field that the caller stated, by
 * its place in the record's table. */
bool codec_check_event(struct codec_input *input, const void *event, uint32_t given);

/* One of a finished call's results: a gateway_create_result or a record. */
static inline const void *codec_result(const struct gateway_call *call, size_t index)
{
    bool create = ledger_operations[call->operation].kind == LEDGER_CREATE;
    size_t size = create ? sizeof(struct gateway_create_result) : LEDGER_RECORD_BYTES;
    return (const uint8_t *)call->results + index * size;
}

/* Whether a lookup's record stands for an id that exists. */
static inline bool codec_found(const void *record)
{
    return *(const u128 *)record != 0;
}

/* Whether the answer says that the call was sent again, which matters only to a write. */
static inline bool codec_resent(const struct gateway_call *call)
{
    return call->resent && ledger_operations[call->operation].kind == LEDGER_CREATE;
}

enum { CODEC_STATUS_BYTES = 24 };

/* The ledger's word for an event, or NULL if it gave none. A status newer than this release is
 * spelled into `spare`. */
const char *codec_status(enum ledger_operation operation, uint32_t status,
                         char spare[static CODEC_STATUS_BYTES]);
