/* A round is all that a lane hands to the ledger at once: about one full request's worth.
 *
 * Calls of one operation share a packet, which the ledger runs as one batch. A call that would
 * affect its neighbours there gets a packet of its own: an open chain would link to the next
 * call, and the first event of a batch decides whether all of it is an import. Packets hold a
 * copy of the events, so a call can end while the ledger still has them. */
#pragma once

#include "gateway/call.h"
#include "ledger/ledger.h"

enum { ROUND_PACKETS_MAX = 256 };

/* One call's part of a packet. */
struct round_slot {
    struct gateway_call *call; /* NULL once the call has ended or been cancelled. */
    struct round_slot *next;
    uint32_t event_count;
};

struct round_packet {
    struct ledger_request request;
    struct round_slot *first;
    struct round_slot *last;
    uint32_t results_max;
};

struct round {
    uint32_t slot_count;
    uint32_t packet_count;
    uint32_t weight;
    struct round_packet *shared[LEDGER_OPERATION_COUNT]; /* The packets still open to calls. */
    struct round_packet packets[ROUND_PACKETS_MAX];
    struct round_slot slots[LEDGER_BATCH_MAX];
    _Alignas(16) uint8_t events[LEDGER_BATCH_MAX * LEDGER_RECORD_BYTES];
    _Alignas(16) uint8_t results[LEDGER_BATCH_MAX * LEDGER_RECORD_BYTES];
};

void round_clear(struct round *round);

/* Adds the call's next `event_count` events, after progress.events_done, and sets its slot.
 * False if they do not fit, which never happens to an empty round. */
bool round_add(struct round *round, struct gateway_call *call, uint32_t event_count,
               uint32_t events_max);

/* Copies the events in and makes each packet's request ready to submit. */
void round_pack(struct round *round);

/* Makes an empty round a lookup of one id that nobody waits for. */
void round_pack_heartbeat(struct round *round, bool of_transfer, u128 id);

/* How many records the ledger handled, once the whole round is back. */
uint32_t round_records(const struct round *round);
