/* `lastro participants`: loads Banco Central's lists, and shows what is loaded. */
#include <errno.h>

#include "base/memory.h"
#include "cli/client.h"

/* The published lists are about 200 KB. In Base64, this still fits a request's 1 MiB. */
enum { FILE_BYTES_MAX = 750 * 1024 };

/* NULL, with `error` set, if it cannot be read. */
static json_t *read_in_base64(const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    uint8_t *bytes = memory_allocate(FILE_BYTES_MAX + 1);
    size_t size = fread(bytes, 1, FILE_BYTES_MAX + 1, file);
    json_t *content = NULL;
    if (ferror(file)) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
    } else if (size > FILE_BYTES_MAX) {
        error_set(error, "%s is larger than 750 KiB, which no list of participants is", path);
    } else {
        content = json_base64(bytes, size);
    }
    free(bytes);
    fclose(file);
    return content;
}

static void print_import(const json_t *report)
{
    bool dry_run = json_is_true(json_object_get(report, "dry_run"));
    fputs(dry_run ? "Would load the " : "Loaded the ", stdout);
    client_print_member(report, "list", 0);
    printf(" list: %lld participants (%lld added, %lld removed, %lld changed).\n",
           client_number(report, "participants"), client_number(report, "added"),
           client_number(report, "removed"), client_number(report, "changed"));
    if (client_number(report, "without_ispb") > 0) {
        printf("Left out for having no ISPB: %lld.\n", client_number(report, "without_ispb"));
    }
}

static void print_lists(const json_t *answer)
{
    const json_t *lists = json_object_get(answer, "lists");
    if (json_array_size(lists) == 0) {
        puts("No list is loaded, so any well-formed creditor ISPB is accepted.");
    }
    for (size_t i = 0; i < json_array_size(lists); i++) {
        client_print_member(json_array_get(lists, i), "list", 0);
        printf(": %lld participants, imported at ",
               client_number(json_array_get(lists, i), "participants"));
        client_print_member(json_array_get(lists, i), "imported_at", 0);
        putchar('\n');
    }
}

static void print_participants(const json_t *answer)
{
    const json_t *all = json_object_get(answer, "participants");
    puts(json_array_size(all) > 0 ? "ISPB      COMPE  ACCESS    NAME" : "None.");
    for (size_t i = 0; i < json_array_size(all); i++) {
        client_print_member(json_array_get(all, i), "ispb", 10);
        client_print_member(json_array_get(all, i), "compe", 7);
        client_print_member(json_array_get(all, i), "access", 10);
        client_print_member(json_array_get(all, i), "name", 0);
        putchar('\n');
    }
}

static enum exit_code import(struct client *client, const struct settings *settings,
                             struct error *error)
{
    json_t *content = read_in_base64(settings->words[1], error);
    if (content == NULL) {
        return EXIT_FAILED;
    }
    const char *reason = settings->note != NULL ? settings->note : settings->reason;
    json_t *body =
        json_pack("{s:o, s:b, s:s}", "content_base64", content, "dry_run", settings->dry_run,
                  "reason", reason != NULL ? reason : "lastro participants import");
    return client_report(client_call(client, "POST", "/v1/participant-lists", body, error),
                         settings->json ? client_print_json : print_import);
}

static enum exit_code list_lists(struct client *client, const struct settings *settings,
                                 struct error *error)
{
    return client_report(client_call(client, "GET", "/v1/participant-lists", NULL, error),
                         settings->json ? client_print_json : print_lists);
}

static enum exit_code list_participants(struct client *client, const struct settings *settings,
                                        struct error *error)
{
    struct buffer target = {0};
    client_append_encoded(&target, "/v1/participant-lists/", settings->words[1]);
    buffer_format(&target, "?limit=1000");
    client_append_encoded(&target, "&search=", settings->words[2]);
    json_t *page =
        client_gather(client, (const char *)target.data, "participants", "next_after", error);
    buffer_release(&target);
    return client_report(page, settings->json ? client_print_json : print_participants);
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    if (settings->word_count == 2 && strcmp(settings->words[0], "import") == 0) {
        return client_run(settings, import, error);
    }
    if (settings->word_count >= 1 && settings->word_count <= 3 &&
        strcmp(settings->words[0], "list") == 0) {
        return client_run(settings, settings->word_count == 1 ? list_lists : list_participants,
                          error);
    }
    error_set(error, "expected import FILE, or list [pix|str [SEARCH]]; see --help");
    return EXIT_USAGE;
}

const struct command participants_command = {
    .name = "participants",
    .summary = "load Banco Central's STR or Pix list of participants, or search it",
    .example = "lastro participants import ParticipantesSTRport.csv --dry-run --data ./data\n"
               "  lastro participants list str 341",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_PARTICIPANTS | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
