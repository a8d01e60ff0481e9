/* For commands that operate a running `lastro serve` through its HTTP API, which works as well for
 * a private database as for a shared one, and puts the token's name on the record. */
#pragma once

#include <curl/curl.h>

#include "base/buffer.h"
#include "base/json.h"
#include "cli/command.h"

struct client {
    CURL *handle;
    struct curl_slist *headers;
    struct buffer base;
    long status; /* Of the latest answer, or 0 if none came. */
    bool is_misused;
};

/* Opens a client from the settings of SETTINGS_CLIENT, runs `action` and closes it. */
enum exit_code client_run(const struct settings *settings,
                          enum exit_code (*action)(struct client *client,
                                                   const struct settings *settings,
                                                   struct error *error),
                          struct error *error);

/* Returns the answer, or NULL with the server's problem in `error`, which is safe to print. Takes
 * the reference to `body`, which is NULL for a GET. Any other call without one is refused, since
 * that is what json_pack() makes of an option that is not UTF-8. */
json_t *client_call(struct client *client, const char *method, const char *target, json_t *body,
                    struct error *error);

/* Gets every page of a list, and returns the last with the array `name` holding the items of all.
 * `target` has a query already. `cursor_name` is the member that leads to the next page. */
json_t *client_gather(struct client *client, const char *target, const char *name,
                      const char *cursor_name, struct error *error);

/* Sets up one call on the client's handle or a copy of it. `body`, which may be NULL, and `answer`
 * must outlive the call. */
void client_prepare(CURL *handle, const char *method, const struct buffer *url, const char *body,
                    struct buffer *answer);

/* Appends `prefix` and the percent-encoded `text`, unless that is NULL. */
void client_append_encoded(struct buffer *target, const char *prefix, const char *text);

/* Appends outside bytes so that a terminal only shows them: all but ASCII and Latin letters that
 * print become \xNN. Leaves a terminator. */
void client_append_printable(struct buffer *out, const void *bytes, size_t size);

/* A member of an object, or 0 unless it is an integer. */
static inline json_int_t client_number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* Prints a member of an object as client_append_printable() would, padded to `width`. Null is a
 * dash. */
void client_print_member(const json_t *object, const char *name, int width);

/* Prints a line of JSON in ASCII. */
void client_print_json(const json_t *value);

/* Prints what client_call() returned, unless that is NULL, and releases it. */
enum exit_code client_report(json_t *answer, void (*print)(const json_t *answer));
