#include "gateway/round.h"

#include "gateway/chains.h"

void round_clear(struct round *round)
{
    round->slot_count = 0;
    round->packet_count = 0;
    round->weight = 0;
    memset(round->shared, 0, sizeof round->shared);
}

static bool can_share(const struct gateway_call *call)
{
    switch (ledger_operations[call->operation].kind) {
    case LEDGER_CREATE:
        return chains_are_self_contained(call);
    case LEDGER_LOOKUP:
        return true;
    case LEDGER_QUERY:
        break;
    }
    return false;
}

bool round_add(struct round *round, struct gateway_call *call, uint32_t event_count,
               uint32_t events_max)
{
    uint32_t results_max = ledger_results_max(call->operation, call->events, event_count);
    uint32_t weight = results_max > 0 ? results_max : 1;
    if (round->weight + weight > LEDGER_BATCH_MAX) {
        return false;
    }
    bool shares = can_share(call);
    struct round_packet *packet = shares ? round->shared[call->operation] : NULL;
    if (packet != NULL ? packet->request.event_count + event_count > events_max
                       : round->packet_count == ROUND_PACKETS_MAX) {
        return false;
    }

    struct round_slot *slot = &round->slots[round->slot_count++];
    *slot = (struct round_slot){.call = call, .event_count = event_count};
    if (packet == NULL) {
        packet = &round->packets[round->packet_count++];
        *packet = (struct round_packet){.request.operation = call->operation, .first = slot};
        /* A packet for one call also closes the shared one, so that no call overtakes it. */
        round->shared[call->operation] = shares ? packet : NULL;
    } else {
        packet->last->next = slot;
    }
    packet->last = slot;
    packet->request.event_count += event_count;
    packet->results_max += results_max;
    round->weight += weight;
    call->progress.slot = slot;
    return true;
}

void round_pack(struct round *round)
{
    uint8_t *events = round->events;
    uint8_t *results = round->results;
    for (uint32_t i = 0; i < round->packet_count; i++) {
        struct round_packet *packet = &round->packets[i];
        const struct ledger_operation_schema *schema =
            &ledger_operations[packet->request.operation];
        packet->request.events = events;
        packet->request.results = results;
        results += (size_t)packet->results_max * schema->result_size;
        for (const struct round_slot *slot = packet->first; slot != NULL; slot = slot->next) {
            size_t skipped = (size_t)slot->call->progress.events_done * schema->event_size;
            size_t size = (size_t)slot->event_count * schema->event_size;
            if (size > 0) {
                memcpy(events, (const uint8_t *)slot->call->events + skipped, size);
                events += size;
            }
        }
    }
}

uint32_t round_records(const struct round *round)
{
    uint32_t records = 0;
    for (uint32_t i = 0; i < round->packet_count; i++) {
        const struct ledger_request *request = &round->packets[i].request;
        bool is_query = ledger_operations[request->operation].kind == LEDGER_QUERY;
        records += is_query ? request->result_count : request->event_count;
    }
    return records;
}

void round_pack_heartbeat(struct round *round, bool of_transfer, u128 id)
{
    memcpy(round->events, &id, sizeof id);
    round->packets[round->packet_count++] = (struct round_packet){
        .request = {.operation = of_transfer ? LEDGER_LOOKUP_TRANSFERS : LEDGER_LOOKUP_ACCOUNTS,
                    .event_count = 1,
                    .events = round->events,
                    .results = round->results},
    };
}
