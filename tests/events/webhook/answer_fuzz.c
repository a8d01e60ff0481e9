/* An endpoint's answer has the same status whether it arrives whole or a byte at a time, and never
 * asks for more than a day's wait. */
#include "base/assert.h"
#include "events/webhook/message.h"

static long read_status(const uint8_t *bytes, size_t size, size_t step)
{
    struct webhook_answer answer;
    webhook_answer_init(&answer);
    for (size_t at = 0;
         at < size && webhook_answer_read(&answer, (const char *)bytes + at, step);) {
        at += step;
    }
    ASSERT(webhook_answer_retry_after_ms(&answer) <= UINT64_C(24) * 3600 * 1000);
    return answer.status;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    ASSERT(read_status(bytes, size, size) == read_status(bytes, size, 1));
    return 0;
}
