#include "events/outbox.h"

#include "base/assert.h"
#include "events/relay.h"

static bool key_is_valid(const char *key)
{
    size_t size = 0;
    while ((unsigned char)key[size] >= ' ' && key[size] != 0x7f) {
        size++;
    }
    return key[size] == '\0' && size > 0 && size <= EVENT_KEY_BYTES_MAX && key[0] != ' ' &&
           key[size - 1] != ' ';
}

void outbox_add(struct outbox_batch *batch, const char *type, const char *key, const void *payload,
                size_t payload_size)
{
    ASSERT(strlen(type) <= EVENT_TYPE_BYTES_MAX && key_is_valid(key) &&
           payload_size <= EVENT_PAYLOAD_BYTES_MAX);
    db_array_add_text(&batch->types, type);
    db_array_add_text(&batch->keys, key);
    db_array_add(&batch->payloads, payload, payload_size);
}

static void wake(void *relay)
{
    if (relay != NULL) {
        event_relay_note_appended(relay);
    }
}

void outbox_append(struct db_transaction *transaction, struct event_relay *relay,
                   struct outbox_batch *batch)
{
    if (batch->types.count > 0) {
        DB_QUEUE(transaction, NULL, "SELECT lastro.append_own_events($1, $2, $3)",
                 DB_TEXTS(&batch->types), DB_TEXTS(&batch->keys), DB_TEXTS(&batch->payloads));
        db_on_commit(transaction, wake, relay);
    }
    db_array_release(&batch->types);
    db_array_release(&batch->keys);
    db_array_release(&batch->payloads);
}
