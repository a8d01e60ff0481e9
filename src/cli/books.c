/* `lastro books`: closing a day, and writing its files or a wallet's statement as CSV. */
#include <unistd.h>

#include "base/memory.h"
#include "brazil/calendar.h"
#include "cli/client.h"
#include "cli/progress.h"

/* Sealing waits for transactions that are normally over in milliseconds. */
enum { SEALING_TRIES_MAX = 60, SEALING_PAUSE_US = 500000 };

static bool member_is(const json_t *object, const char *name, const char *word)
{
    const char *text = json_text_of(object, name);
    return text != NULL && strcmp(text, word) == 0;
}

static void print_balances(const json_t *balances)
{
    static const char *const columns[] = {"cosif",  "account", "opening",
                                          "debits", "credits", "closing"};
    const json_t *accounts = json_object_get(balances, "accounts");
    for (size_t row = 0; row <= json_array_size(accounts); row++) {
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            int width = i + 1 < COUNT_OF(columns) ? 18 : 0;
            if (row == 0) {
                printf("%-*s", width, columns[i]);
            } else {
                client_print_member(json_array_get(accounts, row - 1), columns[i], width);
            }
            putchar(width > 0 ? ' ' : '\n');
        }
    }
}

static void print_total(const char *label, const json_t *total)
{
    fputs(label, stdout);
    client_print_member(total, "count", 0);
    fputs(" for R$ ", stdout);
    client_print_member(total, "amount", 0);
}

static void print_flows(const char *label, const json_t *flows)
{
    fputs(label, stdout);
    print_total(" in: ", json_object_get(flows, "in"));
    print_total("; out: ", json_object_get(flows, "out"));
    putchar('\n');
}

static void print_tie_out(const json_t *tie_out)
{
    print_flows("\nPix", json_object_get(tie_out, "pix"));
    print_flows("TED", json_object_get(tie_out, "ted"));
    if (member_is(tie_out, "status", "no_statement")) {
        puts("Not tied out: no statement of the rail's had been matched for this day.");
        return;
    }
    print_flows("The rail's statement", json_object_get(tie_out, "rail_statement"));
    puts(member_is(tie_out, "status", "agrees")    ? "The rail's statement agrees."
         : member_is(tie_out, "status", "differs") ? "The rail's statement DIFFERS; see --json."
                                                   : "The rail's statement ends before the day.");
}

static bool lacks_codes(const json_t *report)
{
    return json_array_size(json_object_get(json_object_get(report, "trial_balance"), "unmapped")) >
           0;
}

static void print_report(const json_t *report)
{
    client_print_member(report, "day", 0);
    puts(member_is(report, "state", "closed") ? " is closed.\n"
                                              : " is still open: this is a dry run.\n");
    print_balances(json_object_get(report, "trial_balance"));
    print_total("\nIn flight at its end: ", json_object_get(report, "in_flight"));
    print_tie_out(json_object_get(report, "tie_out"));
    if (lacks_codes(report)) {
        puts("Some accounts have no COSIF code: see COSIF_ACCOUNTS.");
    }
}

static enum exit_code show_report(json_t *report, const struct settings *settings)
{
    if (report == NULL) {
        return EXIT_FAILED;
    }
    (settings->json ? client_print_json : print_report)(report);
    bool is_clean =
        member_is(json_object_get(report, "tie_out"), "status", "agrees") && !lacks_codes(report);
    json_decref(report);
    return is_clean ? EXIT_OK : EXIT_DEGRADED;
}

static enum exit_code show(struct client *client, const struct settings *settings,
                           struct error *error)
{
    char target[64];
    snprintf(target, sizeof target, "/v1/days/%s", settings->words[1]);
    return show_report(client_call(client, "GET", target, NULL, error), settings);
}

static enum exit_code close_day(struct client *client, const struct settings *settings,
                                struct error *error)
{
    char target[64];
    snprintf(target, sizeof target, "/v1/days/%s/close", settings->words[1]);
    for (int waits = 0; waits < SEALING_TRIES_MAX;) {
        json_t *body =
            json_pack("{s:s*, s:b}", "reason", settings->reason, "dry_run", settings->dry_run);
        json_t *answer = client_call(client, "POST", target, body, error);
        if (answer == NULL || client->status == 200) {
            return show_report(answer, settings);
        }
        const char *text = json_text_of(answer, "summed_until");
        uint64_t wall_ns = 0;
        if (text != NULL && instant_parse(text, &wall_ns)) {
            fprintf(stderr, "Summed until %s.\n", text);
        } else {
            fputs("Waiting to seal the day.\n", stderr);
            waits++;
            usleep(SEALING_PAUSE_US);
        }
        json_decref(answer);
    }
    error_set(error, "the day cannot be sealed: a transaction that books money stays open");
    return EXIT_FAILED;
}

static void name_file(struct buffer *target, const struct settings *settings)
{
    bool is_statement = strcmp(settings->words[0], "statement") == 0;
    client_append_encoded(target, is_statement ? "/v1/wallets/" : "/v1/days/", settings->words[1]);
    buffer_format(target, "/%s?format=csv_pages", settings->words[0]);
    client_append_encoded(target, "&from=", settings->from);
    client_append_encoded(target, "&to=", settings->to);
}

/* One page at a time, so that neither end holds the whole file. */
static enum exit_code write_file(struct client *client, const struct settings *settings,
                                 struct error *error)
{
    struct buffer target = {0};
    name_file(&target, settings);
    size_t stem_size = target.size;
    size_t written = 0;
    bool has_more = true;
    struct progress progress = {0};
    json_t *page = NULL;
    while (has_more && !ferror(stdout) &&
           (page = client_call(client, "GET", (const char *)target.data, NULL, error)) != NULL) {
        const json_t *csv = json_object_get(page, "csv");
        const char *next = json_text_of(page, "next");
        if (json_is_string(csv)) {
            written += fwrite(json_string_value(csv), 1, json_string_length(csv), stdout);
        }
        has_more = next != NULL;
        target.size = stem_size;
        client_append_encoded(&target, "&after=", next);
        json_decref(page);
        progress_show(&progress, "KiB written", written / 1024, 0);
    }
    if (page == NULL && written > 0) {
        error_set(error, "the file is incomplete: %s", error->message);
    }
    buffer_release(&target);
    return has_more ? EXIT_FAILED : EXIT_OK;
}

static const struct books_action {
    const char *name;
    enum exit_code (*run)(struct client *client, const struct settings *settings,
                          struct error *error);
} actions[] = {
    {"close", close_day},          {"show", show},
    {"journal", write_file},       {"in-flight", write_file},
    {"trial-balance", write_file}, {"statement", write_file},
};

static bool check_usage(const struct books_action *action, const struct settings *settings,
                        struct error *error)
{
    bool is_statement = strcmp(action->name, "statement") == 0;
    int32_t day = 0;
    if (!is_statement && !date_parse(settings->words[1], &day)) {
        return error_set(error, "the day must be a date such as 2027-03-01");
    }
    if (!is_statement && (settings->from != NULL || settings->to != NULL)) {
        return error_set(error, "--from and --to go only with statement");
    }
    if (action->run == write_file && settings->json) {
        return error_set(error, "%s writes CSV; the API has it as JSON", action->name);
    }
    return action->run != close_day || settings->dry_run || settings->reason != NULL ||
           error_set(error, "closing a day is for good: give --reason, or try --dry-run");
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    for (size_t i = 0; settings->word_count == 2 && i < COUNT_OF(actions); i++) {
        if (strcmp(settings->words[0], actions[i].name) == 0) {
            return check_usage(&actions[i], settings, error)
                       ? client_run(settings, actions[i].run, error)
                       : EXIT_USAGE;
        }
    }
    error_set(error, "expected close, show, journal, trial-balance or in-flight with a DAY, or "
                     "statement WALLET; see --help");
    return EXIT_USAGE;
}

const struct command books_command = {
    .name = "books",
    .summary = "close a day, and write its books or a wallet's statement as CSV",
    .example = "lastro books close 2027-03-01 --dry-run --data ./data\n"
               "  lastro books close 2027-03-01 --reason 'daily close'\n"
               "  lastro books show 2027-03-01\n"
               "  lastro books journal 2027-03-01 > journal.csv\n"
               "  lastro books trial-balance 2027-03-01 > trial-balance.csv\n"
               "  lastro books in-flight 2027-03-01 > in-flight.csv\n"
               "  lastro books statement WALLET --from 2027-03-01 --to 2027-03-31 > statement.csv",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_BOOKS | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
