/* The caller's side of the ledger's messages: requests out, and responses in. */
#pragma once

#include "base/buffer.h"
#include "cli/bench/target.h"

/* Each appends one request. */
void bench_protobuf_encode(const struct bench_question *question, struct buffer *out);
void bench_json_encode(const struct bench_question *question, struct buffer *out);

/* Each reads a success, whose results it puts in `scratch`. */
struct bench_answer bench_protobuf_decode(enum ledger_operation operation, const uint8_t *bytes,
                                          size_t size, struct buffer *scratch);
struct bench_answer bench_json_decode(enum ledger_operation operation, const uint8_t *bytes,
                                      size_t size, struct buffer *scratch);
