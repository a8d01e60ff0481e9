#include "events/echo.h"

#include <stdlib.h>

#include "base/assert.h"
#include "events/outbox.h"

static bool read_echo(struct inbox_message *message, struct arena *arena, void *context)
{
    (void)arena;
    (void)context;
    json_t *text = json_object_get(message->json, "text");
    message->state = text;
    return text == NULL || json_is_null(text) || json_is_string(text) ||
           inbox_fail(message, "invalid_field", "\"text\" must be a string");
}

static void announce(const struct inbox_message *message, struct outbox_batch *events)
{
    json_t *event = json_pack("{s:s, s:s, s:O?}", "event", "rail.echoed", "id", message->id, "text",
                              message->state);
    char *payload = json_dumps(event, JSON_COMPACT);
    ASSERT(payload != NULL);
    outbox_add(events, "rail.echoed", message->id, payload, strlen(payload));
    free(payload);
    json_decref(event);
}

static bool apply_echoes(struct inbox_batch *batch, void *context)
{
    (void)context;
    struct db_transaction *transaction = db_begin(batch->db);
    if (inbox_claim(batch, transaction)) {
        struct outbox_batch events = {0};
        for (uint32_t i = 0; i < batch->count; i++) {
            if (batch->messages[i]->outcome.verdict == INBOX_UNDECIDED) {
                announce(batch->messages[i], &events);
            }
        }
        outbox_append(transaction, batch->relay, &events);
    }
    return db_commit(transaction);
}

const struct inbox_handler echo_handler = {
    .event = "rail.echo",
    .id_field = "id",
    .read = read_echo,
    .apply = apply_echoes,
};
