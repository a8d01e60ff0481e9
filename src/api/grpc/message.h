/* The small messages of gRPC's standard services, through protobuf-c. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "net/exchange.h"

/* The request's message, which lives in `arena`. NULL, having ended the exchange with an error,
 * if it is malformed or longer than any honest one. */
void *message_unpack(struct exchange *exchange, const ProtobufCMessageDescriptor *type,
                     struct arena *arena);

/* Puts a message in the exchange's output. */
void message_pack(struct exchange *exchange, const ProtobufCMessage *message);
