/* `lastro restore`: what a restored database lacks, adopting it, and resuming debits. */
#include "cli/client.h"
#include "cli/progress.h"

static void print_chain(const json_t *chain)
{
    client_print_member(chain, "id", 38);
    client_print_member(chain, "mode", 8);
    client_print_member(chain, "amount", 15);
    client_print_member(chain, "description", 0);
    putchar('\n');
}

static void print_advice(const json_t *report, size_t count)
{
    const json_t *nameless = json_object_get(report, "nameless_wallets");
    for (size_t i = 0; i < json_array_size(nameless); i++) {
        fputs("Wallet ", stdout);
        client_print_member(json_array_get(nameless, i), "id", 0);
        fputs(" has no holder. Replay its opening, or import it with ledger_account_id ", stdout);
        client_print_member(json_array_get(nameless, i), "ledger_account_id", 0);
        putchar('\n');
    }
    bool is_halted = json_text_of(report, "halted") != NULL;
    printf("Chains that the ledger has and the records lack: %zu. Debits are %s.\n", count,
           is_halted ? "stopped" : "allowed");
    if (is_halted && count > 0) {
        fputs("To take them into the records: lastro restore adopt --reason WHY --through ",
              stdout);
        client_print_member(report, "through", 0);
        putchar('\n');
    } else if (is_halted) {
        puts("To allow them again: lastro restore resume --reason WHY");
    }
}

/* Text goes out a page at a time. */
static enum exit_code show(struct client *client, const struct settings *settings,
                           struct error *error)
{
    json_t *chains = json_array();
    json_t *page = NULL;
    struct progress progress = {0};
    size_t count = 0;
    do {
        struct buffer target = {0};
        buffer_format(&target, "/v1/restore");
        client_append_encoded(&target, "?after=", json_text_of(page, "through"));
        json_decref(page);
        page = client_call(client, "GET", (char *)target.data, NULL, error);
        buffer_release(&target);
        json_t *more = json_object_get(page, "chains");
        for (size_t i = 0; !settings->json && i < json_array_size(more); i++) {
            print_chain(json_array_get(more, i));
        }
        json_array_extend(settings->json ? chains : NULL, more);
        count += json_array_size(more);
        progress_show(&progress, "chains found", count, 0);
    } while (json_is_true(json_object_get(page, "has_more")));
    json_object_set_new(page, "chains", chains);
    if (page == NULL) {
        return EXIT_FAILED;
    }
    settings->json ? client_print_json(page) : print_advice(page, count);
    bool is_well = count == 0 && json_text_of(page, "halted") == NULL &&
                   json_array_size(json_object_get(page, "nameless_wallets")) == 0;
    json_decref(page);
    return is_well ? EXIT_OK : EXIT_DEGRADED;
}

static enum exit_code act(struct client *client, const struct settings *settings,
                          struct error *error)
{
    bool resumes = strcmp(settings->words[0], "resume") == 0;
    struct progress progress = {0};
    json_int_t chains = 0;
    json_int_t wallets = 0;
    for (bool has_more = true; has_more;) {
        json_t *body = json_pack("{s:s, s:s*, s:s*}", "reason", settings->reason, "through",
                                 settings->through, "skip", settings->skip);
        json_t *answer = client_call(
            client, "POST", resumes ? "/v1/restore/resume" : "/v1/restore/adopt", body, error);
        if (answer == NULL) {
            return EXIT_FAILED;
        }
        chains += client_number(answer, "chains");
        wallets += client_number(answer, "wallets");
        has_more = json_is_true(json_object_get(answer, "has_more"));
        json_decref(answer);
        progress_show(&progress, "chains adopted", (uint64_t)chains, 0);
    }
    if (settings->json) {
        printf("{\"chains\":%lld,\"wallets\":%lld,\"resumed\":%s}\n", chains, wallets,
               resumes ? "true" : "false");
    } else if (resumes) {
        puts("The records have every chain of the ledger. Debits are allowed again.");
    } else {
        printf("Chains adopted: %lld. Wallets found without a holder: %lld.\n"
               "Debits stay stopped until lastro restore resume.\n",
               chains, wallets);
    }
    return EXIT_OK;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    const char *action = settings->word_count == 1 ? settings->words[0] : "";
    bool adopts = strcmp(action, "adopt") == 0;
    bool writes = adopts || strcmp(action, "resume") == 0;
    if (strcmp(action, "show") == 0 || (writes && settings->dry_run)) {
        return client_run(settings, show, error);
    }
    if (writes && settings->reason != NULL && adopts == (settings->through != NULL)) {
        return client_run(settings, act, error);
    }
    error_set(error,
              "expected show, adopt --through TIMESTAMP --reason WHY, or resume --reason WHY; "
              "see --help");
    return EXIT_USAGE;
}

const struct command restore_command = {
    .name = "restore",
    .summary = "after a database restore: show what the records lack, adopt it, resume debits",
    .example = "lastro restore show --data ./data\n"
               "  lastro restore adopt --through 1799000000000000000 --reason 'Restored at 03:10'\n"
               "  lastro restore resume --reason 'Compared with the rail'",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_RESTORE | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
