/* `lastro reconcile`: a pass, its findings, and the rail's statement, on a running server. */
#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/progress.h"
#include "cli/statement_file.h"

enum { POLL_FIRST_US = 5000, POLL_LAST_US = 250000 };

/* Waits for a pass, or for an upload to be matched, and shows the progress once a second. */
static json_t *await(struct client *client, const char *target, json_int_t pass,
                     struct error *error)
{
    struct progress progress = {0};
    for (useconds_t pause_us = POLL_FIRST_US;;
         pause_us += pause_us < POLL_LAST_US ? pause_us / 4 : 0) {
        json_t *answer = client_call(client, "GET", target, NULL, error);
        const char *state = json_text_of(answer, "state");
        if (answer == NULL || (state != NULL ? strcmp(state, "matching") != 0
                                             : client_number(answer, "finished") >= pass)) {
            return answer;
        }
        if (progress_is_due(&progress)) {
            const json_t *checked = json_object_get(answer, "checked");
            if (state != NULL) {
                fprintf(stderr, "matching: %lld lines and postings so far\n",
                        json_integer_value(checked));
            } else if (client_number(answer, "started") < pass) {
                fputs("waiting for the pass to start, which needs the ledger to answer\n", stderr);
            } else {
                fprintf(stderr, "checking: %lld wallets, %lld postings and %lld transfers so far\n",
                        client_number(checked, "wallets"), client_number(checked, "postings"),
                        client_number(checked, "transfers"));
            }
        }
        json_decref(answer);
        usleep(pause_us);
    }
}

static json_t *fetch_findings(struct client *client, const struct settings *settings,
                              struct error *error)
{
    struct buffer target = {0};
    buffer_format(&target, "/v1/findings?limit=%" PRIu64 "&after=%" PRIu64 "&state=%s",
                  settings->limit, settings->after, settings->closed_too ? "all" : "open");
    client_append_encoded(&target, "&kind=", settings->finding_kind);
    json_t *page = client_call(client, "GET", (const char *)target.data, NULL, error);
    buffer_release(&target);
    return page;
}

static void print_findings(const json_t *page)
{
    static const char *const facts[] = {"transfer_id", "payment_id",      "rail_id", "debit",
                                        "credit",      "held_difference", "withheld"};
    const json_t *findings = json_object_get(page, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        client_print_member(finding, "number", 7);
        client_print_member(finding, "kind", 23);
        client_print_member(finding, "state", 9);
        client_print_member(finding, "difference", 14);
        for (size_t fact = 0; fact < COUNT_OF(facts); fact++) {
            const char *value = json_text_of(finding, facts[fact]);
            if (value != NULL && strcmp(value, "0.00") != 0) {
                printf(" %s=", facts[fact]);
                client_print_member(finding, facts[fact], 0);
            }
        }
        putchar('\n');
    }
    if (json_array_size(findings) == 0) {
        puts("No findings.");
    } else if (json_is_string(json_object_get(page, "next"))) {
        fputs("There are more: lastro reconcile findings --after ", stdout);
        client_print_member(page, "next", 0);
        putchar('\n');
    }
}

static enum exit_code list(struct client *client, const struct settings *settings,
                           struct error *error)
{
    json_t *page = fetch_findings(client, settings, error);
    if (page == NULL) {
        return EXIT_FAILED;
    }
    (settings->json ? client_print_json : print_findings)(page);
    enum exit_code code = EXIT_OK;
    const json_t *findings = json_object_get(page, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        code = json_object_get(json_array_get(findings, i), "closed_at") ? code : EXIT_DEGRADED;
    }
    json_decref(page);
    return code;
}

static void print_pass(const json_t *report)
{
    const json_t *checked = json_object_get(report, "checked");
    printf("Checked %lld wallets, %lld postings and %lld transfers.\n",
           client_number(checked, "wallets"), client_number(checked, "postings"),
           client_number(checked, "transfers"));
    if (client_number(checked, "busy_wallets") > 0) {
        printf("%lld wallets never stood still, so only their transfers were checked.\n",
               client_number(checked, "busy_wallets"));
    }
    print_findings(report);
}

static enum exit_code reconcile(struct client *client, const struct settings *settings,
                                struct error *error)
{
    json_t *asked = client_call(client, "POST", "/v1/reconciliation",
                                json_pack("{s:b}", "full", settings->full), error);
    json_t *report = asked != NULL
                         ? await(client, "/v1/reconciliation", client_number(asked, "pass"), error)
                         : NULL;
    json_t *page = report != NULL ? fetch_findings(client, settings, error) : NULL;
    enum exit_code code = EXIT_FAILED;
    if (page != NULL) {
        json_object_update_new(report, page);
        (settings->json ? client_print_json : print_pass)(report);
        code = json_object_size(json_object_get(report, "open_findings")) > 0 ? EXIT_DEGRADED
                                                                              : EXIT_OK;
    }
    json_decref(asked);
    json_decref(report);
    return code;
}

static void print_statement(const json_t *upload)
{
    const json_t *summary = json_object_get(upload, "summary");
    const json_t *samples = json_object_get(summary, "first_differences");
    client_print_member(upload, "day", 0);
    printf(": %lld of %lld lines match.\n", client_number(summary, "matched"),
           client_number(upload, "line_count"));
    for (size_t i = 0; i < json_array_size(samples); i++) {
        client_print_member(json_array_get(samples, i), "kind", 23);
        client_print_member(json_array_get(samples, i), "difference", 14);
        client_print_member(json_array_get(samples, i), "payment_id", 38);
        client_print_member(json_array_get(samples, i), "rail_id", 0);
        putchar('\n');
    }
    const char *kind = NULL;
    json_t *count = NULL;
    json_object_foreach(json_object_get(summary, "differences"), kind, count)
    {
        if (json_integer_value(count) > 0) {
            printf("%lld %s\n", json_integer_value(count), kind);
        }
    }
    if (client_number(summary, "straddling") > 0) {
        printf("%lld payments may belong to the day before or after, and wait for its statement.\n",
               client_number(summary, "straddling"));
    }
    if (json_is_true(json_object_get(upload, "dry_run"))) {
        puts("This was a dry run: nothing was recorded or withheld.");
    }
}

static enum exit_code match(struct client *client, const struct settings *settings,
                            struct error *error)
{
    char target[STATEMENT_TARGET_BYTES];
    json_t *upload = statement_file_send(client, settings, target, error)
                         ? await(client, target, 0, error)
                         : NULL;
    const json_t *summary = json_object_get(upload, "summary");
    enum exit_code code = EXIT_FAILED;
    if (summary != NULL) {
        (settings->json ? client_print_json : print_statement)(upload);
        code = json_is_true(json_object_get(summary, "agrees")) ? EXIT_OK : EXIT_DEGRADED;
    } else if (upload != NULL) {
        error_set(error, "another statement for that day took its place");
    }
    json_decref(upload);
    return code;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    bool is_statement = settings->word_count == 2 && strcmp(settings->words[0], "statement") == 0;
    if (is_statement && settings->day == NULL) {
        error_set(error, "give the statement's day, such as --day 2027-03-01");
    } else if (is_statement) {
        return client_run(settings, match, error);
    } else if (settings->dry_run || settings->day != NULL || settings->as_of != NULL) {
        error_set(error, "--day, --as-of and --dry-run are for statement FILE: a pass only reads");
    } else if (settings->word_count == 0) {
        return client_run(settings, reconcile, error);
    } else if (settings->word_count == 1 && strcmp(settings->words[0], "findings") == 0) {
        return client_run(settings, list, error);
    } else {
        error_set(error, "expected nothing, findings or statement FILE; see --help");
    }
    return EXIT_USAGE;
}

const struct command reconcile_command = {
    .name = "reconcile",
    .summary = "check the records against the ledger or the rail; exits with 3 on a difference",
    .example = "lastro reconcile --data ./data\n"
               "  lastro reconcile findings --finding-kind orphan_hold\n"
               "  lastro reconcile statement rail.csv --day 2027-03-01 --dry-run",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_RECONCILE | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
