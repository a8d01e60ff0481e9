/* The messages of ledger.proto, read straight into the ledger's records and written from them.
 * A record's fields are numbered by their place in its table, from 1.
 *
 * protobuf-c is not used for these: it builds every message on the heap first, which is slower
 * and turns a body of empty messages into a hundred times its size, and it cannot say which field
 * it refused. The tests hold this codec to it. */
#pragma once

#include "api/codec.h"

extern const struct codec protobuf_codec;
