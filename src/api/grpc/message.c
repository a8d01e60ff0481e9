#include "api/grpc/message.h"

#include "api/relay.h"
#include "base/error.h"

/* These services need no token, and unpacking takes many times a message's size. */
enum { MESSAGE_BYTES_MAX = 1024 };

static void *allocate(void *arena, size_t size)
{
    return arena_allocate(arena, size);
}

static void leave_to_arena(void *arena, void *memory)
{
    (void)arena;
    (void)memory;
}

void *message_unpack(struct exchange *exchange, const ProtobufCMessageDescriptor *type,
                     struct arena *arena)
{
    ProtobufCAllocator allocator = {allocate, leave_to_arena, arena};
    ProtobufCMessage *message =
        exchange->body_size <= MESSAGE_BYTES_MAX
            ? protobuf_c_message_unpack(type, &allocator, exchange->body_size, exchange->body)
            : NULL;
    if (message == NULL) {
        struct error error;
        error_set(&error, "request: must be a %s of at most %d bytes", type->short_name,
                  MESSAGE_BYTES_MAX);
        relay_refuse_invalid(exchange, error.message);
    }
    return message;
}

void message_pack(struct exchange *exchange, const ProtobufCMessage *message)
{
    struct buffer *out = exchange_output(exchange);
    uint8_t *room = buffer_reserve(out, protobuf_c_message_get_packed_size(message));
    out->size += protobuf_c_message_pack(message, room);
}
