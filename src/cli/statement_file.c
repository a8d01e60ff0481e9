#include "cli/statement_file.h"

#include <strings.h>

#include "base/file.h"
#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "brazil/sheet.h"
#include "cli/progress.h"

enum { PAGE_LINES = 2000, COMPLAINTS_MAX = 20, ID_BYTES_MAX = 64, FILE_GIB_MAX = 4 };

enum column { RAIL_ID, PAYMENT_ID, DIRECTION, KIND, AMOUNT, SETTLED_AT };

static const struct sheet_column columns[] = {
    {"rail_id", true}, {"payment_id", false}, {"direction", true},
    {"kind", true},    {"amount", true},      {"settled_at", true},
};

struct sending {
    int32_t day;
    size_t bad_count;

    struct client *client; /* NULL while the file is only being checked. */
    char target[STATEMENT_TARGET_BYTES + 8];
    json_t *page;
    json_int_t line_count;
    struct progress progress;
    struct error failure; /* The server's, which names a line of its own. */
};

static bool complain(void *context, size_t line, const char *cause)
{
    struct sending *sending = context;
    if (sending->bad_count++ < COMPLAINTS_MAX) {
        fprintf(stderr, "line %zu: %s\n", line, cause);
    }
    return true;
}

static const char *choose(const char *cell, const char *first, const char *second)
{
    return strcasecmp(cell, first) == 0 ? first : strcasecmp(cell, second) == 0 ? second : NULL;
}

static const char *id_or_null(const char *cell)
{
    return cell != NULL && cell[0] != '\0' ? cell : NULL;
}

/* A date that would be right with its month first is not taken so: it may as well be another day's
 * file, which would make every credit of this day unspendable. */
static void refuse_day(int32_t day, int32_t wanted_day, struct error *error)
{
    struct civil_date date = date_to_civil(day);
    struct civil_date wanted = date_to_civil(wanted_day);
    bool is_swapped = date.month == wanted.day_of_month && date.day_of_month == wanted.month;
    char text[DATE_TEXT_BYTES];
    date_format(day, text);
    error_set(error, "settled_at is not within --day, but on %s in São Paulo%s", text,
              is_swapped ? "; if the file has the month before the day, write its dates year first"
                         : "");
}

/* NULL, with the cause in `error`, for a bad row. The server checks the ids. */
static json_t *read_row(const struct sending *sending, const struct sheet_row *row,
                        struct error *error)
{
    const char *direction = choose(row->cells[DIRECTION], "in", "out");
    const char *kind = choose(row->cells[KIND], "pix", "ted");
    const char *ids[] = {id_or_null(row->cells[RAIL_ID]), id_or_null(row->cells[PAYMENT_ID])};
    int64_t units = 0;
    uint64_t settled_ns = 0;
    const char *bad_amount = sheet_read_amount(row->cells[AMOUNT], &units);
    const char *bad_instant = sheet_read_instant(row->cells[SETTLED_AT], &settled_ns);
    if (direction == NULL || kind == NULL) {
        error_set(error, kind == NULL ? "kind must be pix or ted" : "direction must be in or out");
    } else if (bad_amount != NULL || units == 0) {
        error_set(error, "amount %s", bad_amount != NULL ? bad_amount : "is zero");
    } else if (bad_instant != NULL) {
        error_set(error, "settled_at %s", bad_instant);
    } else if (sao_paulo_day(settled_ns) != sending->day) {
        refuse_day(sao_paulo_day(settled_ns), sending->day, error);
    } else if ((ids[0] != NULL && strlen(ids[0]) > ID_BYTES_MAX) ||
               (ids[1] != NULL && strlen(ids[1]) > ID_BYTES_MAX)) {
        error_set(error, "rail_id or payment_id is too long");
    } else if (sending->client == NULL) {
        return json_true();
    } else {
        char amount[AMOUNT_TEXT_BYTES];
        char settled_at[INSTANT_TEXT_BYTES];
        amount_format(units, amount);
        instant_format(settled_ns, settled_at);
        return json_pack("{s:I, s:s*, s:s*, s:s, s:s, s:s, s:s}", "line", (json_int_t)row->line,
                         "rail_id", ids[0], "payment_id", ids[1], "direction", direction, "kind",
                         kind, "amount", amount, "settled_at", settled_at);
    }
    return NULL;
}

static bool send_page(struct sending *sending)
{
    json_t *answer = client_call(sending->client, "POST", sending->target,
                                 json_pack("{s:O}", "lines", sending->page), &sending->failure);
    json_array_clear(sending->page);
    json_decref(answer);
    return answer != NULL;
}

static bool take_row(void *context, const struct sheet_row *row, struct error *error)
{
    struct sending *sending = context;
    struct error cause;
    json_t *line = read_row(sending, row, &cause);
    if (line == NULL || sending->client == NULL) {
        return line != NULL || complain(sending, row->line, cause.message);
    }
    json_array_append_new(sending->page, line);
    if (++sending->line_count % PAGE_LINES != 0) {
        return true;
    }
    progress_show(&sending->progress, "KiB sent", row->offset / 1024, row->size / 1024);
    return send_page(sending) || error_set(error, "not sent");
}

static bool read_sheet(const struct buffer *bytes, struct sending *sending, struct error *error)
{
    struct sheet_reader reader = {columns, COUNT_OF(columns), .on_row = take_row,
                                  .on_bad_row = complain, .context = sending};
    return sheet_read(bytes->data, bytes->size, &reader, error) &&
           (sending->bad_count == 0 ||
            error_set(error, "nothing was sent; lines that cannot be read: %zu",
                      sending->bad_count));
}

static bool upload(const struct buffer *bytes, struct sending *sending,
                   const struct settings *settings, char *target, struct error *error)
{
    static const char uploads[] = "/v1/rail/statement-uploads";
    json_t *begun = client_call(sending->client, "POST", uploads,
                                json_pack("{s:s, s:s*, s:b}", "day", settings->day, "as_of",
                                          settings->as_of, "dry_run", settings->dry_run),
                                error);
    const char *id = json_text_of(begun, "id");
    snprintf(target, STATEMENT_TARGET_BYTES, "%s/%s", uploads, id != NULL ? id : "");
    json_decref(begun);
    if (begun == NULL) {
        return false;
    }
    snprintf(sending->target, sizeof sending->target, "%s/lines", target);
    if (!read_sheet(bytes, sending, error) || !send_page(sending)) {
        *error = sending->failure;
        return false;
    }
    snprintf(sending->target, sizeof sending->target, "%s/match", target);
    json_t *finished = client_call(
        sending->client, "POST", sending->target,
        json_pack("{s:I, s:s*}", "line_count", sending->line_count, "reason", settings->reason),
        error);
    json_decref(finished);
    return finished != NULL;
}

bool statement_file_send(struct client *client, const struct settings *settings,
                         char target[static STATEMENT_TARGET_BYTES], struct error *error)
{
    struct buffer bytes = {0};
    struct sending sending = {.page = json_array()};
    uint64_t as_of_ns = 0;
    bool sent = (date_parse(settings->day, &sending.day) ||
                 error_set(error, "--day must be a date such as 2027-03-01")) &&
                (settings->as_of == NULL || instant_parse(settings->as_of, &as_of_ns) ||
                 error_set(error, "--as-of must be an instant such as 2027-03-01T15:00:00Z")) &&
                file_read(settings->words[1], FILE_GIB_MAX, &bytes, error) &&
                read_sheet(&bytes, &sending, error);
    sending.client = client;
    sent = sent && upload(&bytes, &sending, settings, target, error);
    json_decref(sending.page);
    buffer_release(&bytes);
    return sent;
}
