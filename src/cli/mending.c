/* `lastro adjust`, `reserve`, `suspense` and `stuck`: mending the books of a running server. */
#include "base/memory.h"
#include "cli/client.h"

enum { HTTP_ACCEPTED = 202 };

/* One way to use a command. */
struct form {
    const char *command;
    const char *verb; /* Or NULL. */
    int word_count;
    const char *path;
    const char *ending; /* If set, the second word and then this follow the path. */

    /* Members of a request's body. NULL for a list. */
    json_t *(*describe)(const struct settings *settings);
    bool needs_key;
};

static json_t *describe_adjustment(const struct settings *settings)
{
    const char *amount = settings->credit != NULL ? settings->credit : settings->debit;
    const char *entry = settings->credit != NULL ? "credit" : "debit";
    return json_pack("{s:o*, s:s*, s:o*, s:s*, s:s*, s:s*, s:s*}", "finding",
                     settings->finding != 0 ? json_integer((json_int_t)settings->finding) : NULL,
                     "keep", settings->keep, "write_off", settings->write_off ? json_true() : NULL,
                     "wallet_id", settings->wallet, "account", settings->account, "amount", amount,
                     "entry", amount != NULL ? entry : NULL);
}

static json_t *describe_funding(const struct settings *settings)
{
    return json_pack("{s:s, s:s}", "direction", settings->words[0][0] == 'f' ? "in" : "out",
                     "amount", settings->words[1]);
}

static json_t *describe_disposal(const struct settings *settings)
{
    return json_pack("{s:s*, s:s*}", "wallet_id", settings->wallet, "return_reason",
                     settings->return_reason);
}

static const struct form forms[] = {
    {"adjust", NULL, 0, .path = "/v1/adjustments", NULL, describe_adjustment, true},
    {"adjust", "list", 1, .path = "/v1/adjustments"},
    {"reserve", "fund", 2, .path = "/v1/reserve/fundings", NULL, describe_funding, true},
    {"reserve", "defund", 2, .path = "/v1/reserve/fundings", NULL, describe_funding, true},
    {"reserve", "list", 1, .path = "/v1/reserve/fundings"},
    {"suspense", "assign", 2, .path = "/v1/suspense", "/assign", describe_disposal},
    {"suspense", "return", 2, .path = "/v1/suspense", "/return", describe_disposal, true},
    {"suspense", "list", 1, .path = "/v1/suspense"},
    {"stuck", "release", 2, .path = "/v1/stuck-payments", "/release", describe_disposal},
    {"stuck", "settle", 2, .path = "/v1/stuck-payments", "/settle", describe_disposal},
    {"stuck", "list", 1, .path = "/v1/stuck-payments"},
};

/* client_run() passes its action nothing of its caller's. */
static const struct form *chosen;

static void print_payment(const json_t *payment)
{
    static const struct {
        const char *name;
        int width;
    } columns[] = {{"id", 38},    {"created_at", 26}, {"kind", 12}, {"direction", 5},
                   {"state", 12}, {"amount", 14},     {"reason", 0}};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        client_print_member(payment, columns[i].name, columns[i].width);
    }
    putchar('\n');
    const json_t *proposal = json_object_get(payment, "proposal");
    if (proposal != NULL) {
        fputs("  ", stdout);
        client_print_member(proposal, "who", 0);
        fputs(" has asked to ", stdout);
        client_print_member(proposal, "to", 0);
        fputs(" it: ", stdout);
        client_print_member(proposal, "reason", 0);
        putchar('\n');
    }
    const json_t *legs = json_object_get(payment, "legs");
    for (size_t i = 0; i < json_array_size(legs); i++) {
        const json_t *leg = json_array_get(legs, i);
        fputs("  ", stdout);
        client_print_member(leg, "amount", 0);
        fputs(" from ", stdout);
        client_print_member(leg, "debit", 0);
        fputs(" to ", stdout);
        client_print_member(leg, "credit", 0);
        puts(json_is_true(json_object_get(leg, "records_only")) ? ", in the records only" : "");
    }
}

static void print_payments(const json_t *answer)
{
    const json_t *payments = json_object_get(answer, "payments");
    for (size_t i = 0; i < json_array_size(payments); i++) {
        print_payment(json_array_get(payments, i));
    }
    fputs(json_array_size(payments) == 0 ? "None.\n" : "", stdout);
}

static enum exit_code list(struct client *client, const struct settings *settings,
                           struct error *error)
{
    char target[64];
    snprintf(target, sizeof target, "%s?limit=1000", chosen->path);
    return client_report(client_gather(client, target, "payments", "next", error),
                         settings->json ? client_print_json : print_payments);
}

static enum exit_code act(struct client *client, const struct settings *settings,
                          struct error *error)
{
    json_t *body =
        json_pack("{s:s, s:b}", "reason", settings->reason, "dry_run", settings->dry_run);
    if (json_object_update_new(body, chosen->describe(settings)) != 0) {
        json_decref(body);
        body = NULL;
    }
    struct buffer text = {0};
    if (settings->idempotency_key != NULL) {
        buffer_format(&text, "Idempotency-Key: %s", settings->idempotency_key);
        client->headers = curl_slist_append(client->headers, (const char *)text.data);
    }
    text.size = 0;
    buffer_format(&text, "%s", chosen->path);
    if (chosen->ending != NULL) {
        client_append_encoded(&text, "/", settings->words[1]);
        buffer_format(&text, "%s", chosen->ending);
    }
    json_t *payment = client_call(client, "POST", (const char *)text.data, body, error);
    buffer_release(&text);
    if (payment == NULL) {
        return EXIT_FAILED;
    }
    (settings->json ? client_print_json : print_payment)(payment);
    json_decref(payment);
    if (settings->dry_run && !settings->json) {
        puts("This was a dry run: nothing was changed.");
    }
    if (client->status == HTTP_ACCEPTED) {
        error_set(error,
                  "a second operator, with another token, must ask for the same within a day");
        return EXIT_DEGRADED;
    }
    return EXIT_OK;
}

static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~') {
        text++;
    }
    return *text == '\0';
}

static bool check_options(const struct settings *settings, struct error *error)
{
    const char *key = settings->idempotency_key;
    if (settings->reason == NULL) {
        return error_set(error, "say why, for the record, with --reason");
    }
    if (settings->credit != NULL && settings->debit != NULL) {
        return error_set(error, "give --credit or --debit, not both");
    }
    if (key == NULL && chosen->needs_key && !settings->dry_run) {
        return error_set(error, "name it with --idempotency-key, such as a ticket's number, so "
                                "that running it again does nothing more");
    }
    return key == NULL || is_printable_ascii(key) ||
           error_set(error, "--idempotency-key must be plain ASCII");
}

static enum exit_code run(const char *command, const char *expected,
                          const struct settings *settings, struct error *error)
{
    for (chosen = forms; chosen < forms + COUNT_OF(forms); chosen++) {
        if (strcmp(chosen->command, command) != 0 || chosen->word_count != settings->word_count ||
            (chosen->verb != NULL && strcmp(chosen->verb, settings->words[0]) != 0)) {
            continue;
        }
        if (chosen->describe == NULL) {
            return client_run(settings, list, error);
        }
        return check_options(settings, error) ? client_run(settings, act, error) : EXIT_USAGE;
    }
    error_set(error, "expected %s; see --help", expected);
    return EXIT_USAGE;
}

static enum exit_code run_adjust(const struct settings *settings, struct error *error)
{
    return run("adjust", "options alone, or list", settings, error);
}

static enum exit_code run_reserve(const struct settings *settings, struct error *error)
{
    return run("reserve", "list, fund AMOUNT or defund AMOUNT", settings, error);
}

static enum exit_code run_suspense(const struct settings *settings, struct error *error)
{
    return run("suspense", "list, assign ID or return ID", settings, error);
}

static enum exit_code run_stuck(const struct settings *settings, struct error *error)
{
    return run("stuck", "list, release ID or settle ID", settings, error);
}

#define GROUPS (SETTINGS_CLIENT | SETTINGS_MENDING | SETTINGS_REPORT)

const struct command adjust_command = {
    .name = "adjust",
    .summary = "post a compensation against the sink, to mend a finding or one account",
    .example =
        "lastro adjust --finding 7 --keep records --reason \"stray credit\" --dry-run\n"
        "  lastro adjust --wallet ID --credit 10.50 --reason \"fee\" --idempotency-key T-41\n"
        "  lastro adjust list --json",
    .settings_groups = GROUPS | SETTINGS_ADJUST,
    .quiet = true,
    .run = run_adjust,
};

const struct command reserve_command = {
    .name = "reserve",
    .summary = "put the institution's own money into the reserve, or take it back",
    .example = "lastro reserve fund 50000.00 --reason \"cushion\" --idempotency-key T-42\n"
               "  lastro reserve defund 1000.00 --reason \"surplus\" --dry-run\n"
               "  lastro reserve list --json",
    .settings_groups = GROUPS,
    .quiet = true,
    .run = run_reserve,
};

const struct command suspense_command = {
    .name = "suspense",
    .summary = "list credits that reached no wallet, and assign or return them",
    .example = "lastro suspense list --data ./data\n"
               "  lastro suspense assign ID --wallet ID --reason \"mistyped number\"\n"
               "  lastro suspense return ID --reason \"no such holder\" --idempotency-key T-43",
    .settings_groups = GROUPS | SETTINGS_SUSPENSE,
    .quiet = true,
    .run = run_suspense,
};

const struct command stuck_command = {
    .name = "stuck",
    .summary = "list payments that wait too long, and end one if a second operator agrees",
    .example = "lastro stuck list --data ./data\n"
               "  lastro stuck release ID --reason \"the connector never sent it\"\n"
               "  lastro stuck settle ID --reason \"in the rail's statement\"",
    .settings_groups = GROUPS,
    .quiet = true,
    .run = run_stuck,
};
