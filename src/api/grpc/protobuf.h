/* The messages of ledger.proto, read straight into the ledger's records and written from them.
 * A record's fields are numbered by their place in its table, from 1.
 *
 * protobuf-c is not used for these: it builds every message on the heap first, which is slower
 * and turns a body of empty messages into a hundred times its size, and it cannot say which field
 * it refused. The tests hold this codec to it. */
#pragma once

#include "api/codec.h"
#include "api/grpc/wire.h"

/* Field numbers in the messages that wrap the records. */
enum { REQUEST_EVENTS = 1, REQUEST_BULK = 2, REQUEST_ALLOW_CHUNKS = 3 };
enum { RESPONSE_RESULTS = 1, RESPONSE_RESENT = 2 };
enum { RESULT_OUTCOME = 1, RESULT_STATUS = 2, RESULT_TIMESTAMP = 3, RESULT_REASON = 4 };
enum { LOOKUP_ID = 1, LOOKUP_FOUND = 2, LOOKUP_RECORD = 3 };

extern const struct codec protobuf_codec;

/* For callers: fills a zeroed record of the kind that the create in `input` takes. */
bool protobuf_decode_record(struct codec_input *input, struct wire wire, void *record);
