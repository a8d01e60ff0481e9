/* `lastro events`: where each sink stands in the event log, and replay from a position. */
#include "cli/client.h"

static void print_sinks(const json_t *answer)
{
    json_int_t first = client_number(answer, "first_position");
    json_int_t last = client_number(answer, "last_position");
    if (first > last) {
        puts("The log is empty.");
    } else {
        printf("The log holds positions %lld to %lld.\n", first, last);
    }
    const json_t *sinks = json_object_get(answer, "sinks");
    for (size_t i = 0; i < json_array_size(sinks); i++) {
        client_print_member(json_array_get(sinks, i), "name", 0);
        fputs(" has reached ", stdout);
        client_print_member(json_array_get(sinks, i), "position", 0);
        putchar('\n');
    }
}

static void print_replay(const json_t *answer)
{
    fputs("Events to deliver again: ", stdout);
    client_print_member(answer, "events", 0);
    putchar('\n');
}

static enum exit_code list_sinks(struct client *client, const struct settings *settings,
                                 struct error *error)
{
    return client_report(client_call(client, "GET", "/v1/events/sinks", NULL, error),
                         settings->json ? client_print_json : print_sinks);
}

static enum exit_code replay(struct client *client, const struct settings *settings,
                             struct error *error)
{
    json_t *body = json_pack("{s:s, s:I, s:s*}", "sink", settings->words[1], "from_position",
                             (json_int_t)settings->from_position, "reason", settings->reason);
    return client_report(client_call(client, "POST", "/v1/events/replay", body, error),
                         settings->json ? client_print_json : print_replay);
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    if (settings->word_count == 1 && strcmp(settings->words[0], "sinks") == 0) {
        return client_run(settings, list_sinks, error);
    }
    if (settings->word_count == 2 && strcmp(settings->words[0], "replay") == 0 &&
        settings->from_position > 0) {
        return client_run(settings, replay, error);
    }
    error_set(error, "expected sinks, or replay SINK --from-position N; see --help");
    return EXIT_USAGE;
}

const struct command events_command = {
    .name = "events",
    .summary = "show where each sink stands in the event log, or replay the log to one",
    .example = "lastro events sinks --data ./data\n"
               "  lastro events replay jetstream --from-position 1200 --reason 'stream lost'",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_EVENTS | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
