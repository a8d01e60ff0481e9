/* `lastro dead-letters`: list, show, replay and discard, on a running server. */
#include <inttypes.h>
#include <sodium.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/client.h"
#include "cli/progress.h"

enum { HTTP_BAD_REQUEST = 400, HTTP_CLOSED = 409, HTTP_NOT_REPLAYED = 422 };

static enum exit_code failure_of(const struct client *client)
{
    return client->status == HTTP_BAD_REQUEST    ? EXIT_USAGE
           : client->status == HTTP_NOT_REPLAYED ? EXIT_DEGRADED
                                                 : EXIT_FAILED;
}

static json_t *fetch_page(struct client *client, const struct settings *settings, const char *after,
                          struct error *error)
{
    struct buffer target = {0};
    buffer_format(&target, "/v1/dead-letters?limit=%" PRIu64, settings->limit);
    client_append_encoded(&target, "&after=", after);
    client_append_encoded(&target, "&state=", settings->state);
    client_append_encoded(&target, "&source=", settings->source);
    client_append_encoded(&target, "&reason=", settings->reason);
    client_append_encoded(&target, "&event_type=", settings->event_type);
    json_t *page = client_call(client, "GET", (const char *)target.data, NULL, error);
    buffer_release(&target);
    return page;
}

static json_t *fetch_first_page(struct client *client, const struct settings *settings,
                                struct error *error)
{
    char after[24];
    snprintf(after, sizeof after, "%" PRIu64, settings->after);
    return fetch_page(client, settings, after, error);
}

static void print_page(const json_t *page)
{
    static const struct {
        const char *name;
        int width;
    } columns[] = {{"id", 36},    {"created_at", 24}, {"state", 9},
                   {"source", 9}, {"reason", 21},     {"event_type", 0}};
    const json_t *letters = json_object_get(page, "dead_letters");
    for (size_t row = 0; row < json_array_size(letters); row++) {
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            client_print_member(json_array_get(letters, row), columns[i].name, columns[i].width);
            fputs(i + 1 < COUNT_OF(columns) ? "  " : "\n", stdout);
        }
    }
    if (json_array_size(letters) == 0) {
        puts("No dead letters.");
    } else if (json_is_string(json_object_get(page, "next"))) {
        fputs("There are more: add --after ", stdout);
        client_print_member(page, "next", 0);
        putchar('\n');
    }
}

static enum exit_code list(struct client *client, const struct settings *settings,
                           struct error *error)
{
    json_t *page = fetch_first_page(client, settings, error);
    if (page == NULL) {
        return failure_of(client);
    }
    (settings->json ? client_print_json : print_page)(page);
    enum exit_code code = EXIT_OK;
    const json_t *letters = json_object_get(page, "dead_letters");
    for (size_t i = 0; i < json_array_size(letters); i++) {
        code = json_is_null(json_object_get(json_array_get(letters, i), "closed_at"))
                   ? EXIT_DEGRADED
                   : code;
    }
    json_decref(page);
    return code;
}

/* With --all, --reason chooses the letters. */
static const char *note_of(const struct settings *settings)
{
    return settings->note != NULL || settings->all ? settings->note : settings->reason;
}

/* `verb` is replay or discard, or NULL to look. */
static json_t *call_letter(struct client *client, const struct settings *settings, const char *id,
                           const char *verb, struct error *error)
{
    struct buffer target = {0};
    client_append_encoded(&target, "/v1/dead-letters/", id);
    client_append_encoded(&target, "/", verb);
    json_t *note = verb != NULL ? json_pack("{s:s*}", "note", note_of(settings)) : NULL;
    json_t *letter =
        client_call(client, verb != NULL ? "POST" : "GET", (const char *)target.data, note, error);
    buffer_release(&target);
    return letter;
}

static void print_letter(json_t *letter, bool raw)
{
    const char *encoded = json_text_of(letter, "payload_base64");
    size_t length = encoded != NULL ? strlen(encoded) : 0;
    struct buffer payload = {0};
    if (sodium_base642bin(buffer_reserve(&payload, length + 1), length + 1,
                          length > 0 ? encoded : "", length, NULL, &payload.size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0) {
        payload.size = 0;
    }
    if (raw) {
        fwrite(payload.data, 1, payload.size, stdout);
    } else {
        static const char *const names[] = {"id",        "state",      "source",       "target",
                                            "event_id",  "event_type", "event_key",    "reason",
                                            "detail",    "attempts",   "created_at",   "closed_at",
                                            "closed_by", "note",       "payload_bytes"};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (!json_is_null(json_object_get(letter, names[i]))) {
                printf("%-15s", names[i]);
                client_print_member(letter, names[i], 0);
                putchar('\n');
            }
        }
        struct buffer text = {0};
        client_append_printable(&text, payload.data, payload.size);
        printf("\n%s\n", (const char *)text.data);
        buffer_release(&text);
    }
    buffer_release(&payload);
}

static enum exit_code show(struct client *client, const struct settings *settings,
                           struct error *error)
{
    if (settings->raw && (settings->json || isatty(STDOUT_FILENO))) {
        error_set(error, "--raw writes bytes that could drive a terminal: send them to a file or "
                         "a pipe, without --json");
        return EXIT_USAGE;
    }
    json_t *letter = call_letter(client, settings, settings->words[1], NULL, error);
    if (letter == NULL) {
        return failure_of(client);
    }
    if (settings->json) {
        client_print_json(letter);
    } else {
        print_letter(letter, settings->raw);
    }
    json_decref(letter);
    return EXIT_OK;
}

static enum exit_code close_letter(struct client *client, const struct settings *settings,
                                   const char *id, struct error *error)
{
    json_t *letter = call_letter(client, settings, id, settings->words[0], error);
    if (letter == NULL) {
        return failure_of(client);
    }
    if (settings->json) {
        client_print_json(letter);
    } else {
        client_print_member(letter, "id", 38);
        client_print_member(letter, "state", 0);
        putchar('\n');
    }
    json_decref(letter);
    return EXIT_OK;
}

static enum exit_code replay_one(struct client *client, const struct settings *settings,
                                 struct error *error)
{
    return close_letter(client, settings, settings->words[1], error);
}

static enum exit_code discard(struct client *client, const struct settings *settings,
                              struct error *error)
{
    const char *note = note_of(settings);
    if (note == NULL || note[strspn(note, " \t\r\n")] == '\0') {
        error_set(error, "a letter may carry money: say why it is discarded, with --reason");
        return EXIT_USAGE;
    }
    return close_letter(client, settings, settings->words[1], error);
}

/* All of them first, since a replay that dies again adds a letter to the end. */
static bool gather_ids(struct client *client, const struct settings *settings, json_t *ids,
                       struct error *error)
{
    struct progress progress = {0};
    for (json_t *page = fetch_first_page(client, settings, error); page != NULL;) {
        progress_show(&progress, "dead letters found", json_array_size(ids), 0);
        const json_t *letters = json_object_get(page, "dead_letters");
        for (size_t i = 0; i < json_array_size(letters); i++) {
            json_array_append(ids, json_object_get(json_array_get(letters, i), "id"));
        }
        const char *after = json_text_of(page, "next");
        json_t *next = after != NULL ? fetch_page(client, settings, after, error) : NULL;
        json_decref(page);
        if (after == NULL) {
            return true;
        }
        page = next;
    }
    return false;
}

static enum exit_code replay_all(struct client *client, const struct settings *settings,
                                 struct error *error)
{
    json_t *ids = json_array();
    enum exit_code code = gather_ids(client, settings, ids, error) ? EXIT_OK : failure_of(client);
    size_t count = json_array_size(ids);
    size_t open_count = 0;
    struct progress progress = {0};
    for (size_t i = 0; code == EXIT_OK && i < count; i++) {
        progress_show(&progress, "dead letters tried", i, count);
        const char *id = json_string_value(json_array_get(ids, i));
        code = close_letter(client, settings, id, error);
        if (code == EXIT_DEGRADED) {
            fprintf(stderr, "%s: %s\n", id, error->message);
            open_count++;
        }
        code = code == EXIT_DEGRADED || client->status == HTTP_CLOSED ? EXIT_OK : code;
    }
    json_decref(ids);
    if (code == EXIT_OK && open_count > 0) {
        error_set(error, "%zu of %zu stay open", open_count, count);
        return EXIT_DEGRADED;
    }
    if (code == EXIT_OK && count == 0 && !settings->json) {
        puts("No dead letters.");
    }
    return code;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    static const struct {
        const char *verb;
        int word_count;
        bool all;
        enum exit_code (*action)(struct client *, const struct settings *, struct error *);
    } forms[] = {
        {"list", 1, false, list},         {"show", 2, false, show},
        {"replay", 2, false, replay_one}, {"replay", 1, true, replay_all},
        {"discard", 2, false, discard},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (settings->word_count == forms[i].word_count && settings->all == forms[i].all &&
            strcmp(settings->words[0], forms[i].verb) == 0) {
            return client_run(settings, forms[i].action, error);
        }
    }
    error_set(error, "expected list, show ID, replay ID, replay --all or discard ID; see --help");
    return EXIT_USAGE;
}

const struct command dead_letters_command = {
    .name = "dead-letters",
    .summary = "list, show, replay or discard dead letters; exits with 3 if it meets open ones",
    .example = "lastro dead-letters list --data ./data --source inbox\n"
               "  lastro dead-letters show ID --raw > message.json\n"
               "  lastro dead-letters replay ID\n"
               "  lastro dead-letters replay --all --reason unknown_event --note \"upgraded\"\n"
               "  lastro dead-letters discard ID --reason \"sent by mistake\"",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_DEAD_LETTERS | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
