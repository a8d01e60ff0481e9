#include "api/codec.h"

#include <stdarg.h>
#include <stdio.h>

bool codec_refuse(struct codec_input *input, const char *field, const char *format, ...)
{
    char fault[sizeof input->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);

    if (input->parent == NULL) {
        return error_set(input->error, "%s: %s", field != NULL ? field : "request", fault);
    }
    char index[16] = "";
    if (input->index != CODEC_NO_INDEX) {
        snprintf(index, sizeof index, "[%d]", input->index);
    }
    return error_set(input->error, "%s%s%s%s: %s", input->parent, index, field != NULL ? "." : "",
                     field != NULL ? field : "", fault);
}

bool codec_refuse_range(struct codec_input *input, const char *field, size_t field_size)
{
    char most[U128_TEXT_BYTES];
    u128_format(U128_MAX >> (8 * (sizeof(u128) - field_size)), most);
    return codec_refuse(input, field, "must be at most %s", most);
}

bool codec_refuse_count(struct codec_input *input)
{
    input->too_many = true;
    return false;
}

void *codec_start_filter(struct codec_input *input)
{
    size_t size = ledger_operations[input->call->operation].event_size;
    void *filter = memset(arena_allocate(input->arena, size), 0, size);
    input->call->events = filter;
    input->call->event_count = 1;
    return filter;
}

bool codec_check_event(struct codec_input *input, const void *event, uint32_t given)
{
    const struct ledger_transfer *transfer = event;
    if (input->call->operation != LEDGER_CREATE_TRANSFERS ||
        (transfer->flags & TRANSFER_POST_PENDING_TRANSFER) == 0) {
        return true;
    }
    const struct ledger_field *fields = ledger_operations[LEDGER_CREATE_TRANSFERS].event->fields;
    size_t amount = 0;
    while (fields[amount].offset != offsetof(struct ledger_transfer, amount)) {
        amount++;
    }
    return (given >> amount & 1) != 0 ||
           codec_refuse(input, fields[amount].name,
                        "is required when posting a pending transfer, since zero would post "
                        "nothing and end the hold; 2^128 - 1 posts the whole hold");
}

const char *codec_status(enum ledger_operation operation, uint32_t status,
                         char spare[static CODEC_STATUS_BYTES])
{
    if (status == LEDGER_NO_STATUS) {
        return NULL;
    }
    const char *name = ledger_status_name(operation, status);
    if (name == NULL) {
        snprintf(spare, CODEC_STATUS_BYTES, "status_%u", status);
        return spare;
    }
    return name;
}
