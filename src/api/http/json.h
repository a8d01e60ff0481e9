/* Ledger requests and answers as JSON, read straight into the ledger's records and written from
 * them. A tree, as jansson builds, costs more than all the rest of a small call and holds the
 * loop for tens of milliseconds on a large one. The tests hold this codec to jansson. */
#pragma once

#include "api/codec.h"
#include "api/http/scanner.h"

bool json_decode_call(struct codec_input *input, const uint8_t *body, size_t size);
void json_encode_answer(const struct gateway_call *call, struct buffer *out);
void json_encode_record(const struct ledger_record *table, const void *record, struct buffer *out);

/* For callers: takes the next object, as a zeroed record of the kind that the create in `input`
 * takes. */
bool json_decode_record(struct codec_input *input, struct scanner *scanner, void *record);
