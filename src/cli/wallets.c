/* `lastro wallets import`: has the server check the whole of a file, and only then write it. */
#include <pthread.h>

#include "base/assert.h"
#include "base/u128.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "cli/client.h"
#include "cli/import/file.h"
#include "cli/progress.h"

/* While one batch waits for the disk, the server reads another and the stores take a third. */
enum { BATCH_WALLETS = 4000, SENDER_COUNT = 3 };

/* One time through the file. The lock guards all that changes. */
struct pass {
    const struct settings *settings;
    struct wallet_file *file;
    const char *cut_over;
    bool is_check;

    pthread_mutex_t lock;
    size_t next, done;
    json_int_t added, present, centavos;
    struct progress progress;
    struct error failure;
};

static json_t *describe(const struct wallet_line *wallet)
{
    char balance[AMOUNT_TEXT_BYTES];
    char ledger_account[U128_TEXT_BYTES];
    amount_format(wallet->balance, balance);
    u128_format(wallet->ledger_account, ledger_account);
    return json_pack("{s:s, s:s, s:s, s:s, s:s*, s:s*, s:s*, s:o*, s:o*}", "branch", wallet->branch,
                     "number", wallet->number, "name", wallet->name, "tax_id", wallet->tax_id,
                     "balance", wallet->balance >= 0 ? balance : NULL, "ledger_account_id",
                     wallet->ledger_account != 0 ? ledger_account : NULL, "ispb",
                     wallet->ispb[0] != '\0' ? wallet->ispb : NULL, "verified",
                     wallet->verified ? NULL : json_false(), "blocked",
                     wallet->blocked ? json_true() : NULL);
}

static json_t *describe_batch(const struct pass *pass, const struct wallet_line *wallets,
                              size_t count)
{
    json_t *all = json_array();
    for (size_t i = 0; i < count; i++) {
        ASSERT(json_array_append_new(all, describe(&wallets[i])) == 0);
    }
    const char *reason = pass->settings->reason;
    return json_pack("{s:o, s:s*, s:b, s:s}", "wallets", all, "cut_over", pass->cut_over, "dry_run",
                     pass->is_check, "reason", reason != NULL ? reason : "lastro wallets import");
}

static void take_answer(struct pass *pass, const json_t *answer, const struct wallet_line *wallets,
                        size_t count)
{
    const json_t *refusals = json_object_get(answer, "refusals");
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        const json_t *refusal = json_array_get(refusals, i);
        size_t index = (size_t)client_number(refusal, "index");
        const char *detail = json_text_of(refusal, "detail");
        wallet_file_refuse(pass->file, index < count ? wallets[index].line : 0, "%s",
                           detail != NULL ? detail : "it is refused");
    }
    pass->added += client_number(answer, "added");
    pass->present += client_number(answer, "present");
    pass->centavos += client_number(answer, "balance_centavos");
    pass->done += count;
    progress_show(&pass->progress, pass->is_check ? "wallets checked" : "wallets imported",
                  pass->done, pass->file->lines.size / sizeof *wallets);
}

/* How many of them go in one request, which holds 1 MiB. Escapes may double a name. */
static size_t count_batch(const struct wallet_line *wallets, size_t left)
{
    enum { REQUEST_BYTES = 1020 * 1024, WALLET_BYTES = 165, ADOPTION_BYTES = 62 };
    size_t count = 0;
    for (size_t size = 0; count < left && count < BATCH_WALLETS; count++) {
        size += WALLET_BYTES + 2 * strlen(wallets[count].name);
        size += wallets[count].ledger_account != 0 ? ADOPTION_BYTES : 0;
        if (size > REQUEST_BYTES) {
            break;
        }
    }
    return count;
}

static void send_batches(struct client *client, struct pass *pass)
{
    const struct wallet_line *all = (const void *)pass->file->lines.data;
    size_t total = pass->file->lines.size / sizeof *all;
    pthread_mutex_lock(&pass->lock);
    while (pass->next < total && pass->failure.message[0] == '\0') {
        const struct wallet_line *wallets = all + pass->next;
        size_t count = count_batch(wallets, total - pass->next);
        pass->next += count;
        pthread_mutex_unlock(&pass->lock);
        struct error error;
        json_t *answer = client_call(client, "POST", "/v1/wallet-imports",
                                     describe_batch(pass, wallets, count), &error);
        pthread_mutex_lock(&pass->lock);
        if (answer != NULL) {
            take_answer(pass, answer, wallets, count);
        } else {
            pass->failure = error;
        }
        json_decref(answer);
    }
    pthread_mutex_unlock(&pass->lock);
}

struct sender {
    struct client client;
    struct pass *pass;
    pthread_t thread;
};

static void *run_sender(void *context)
{
    struct sender *sender = context;
    send_batches(&sender->client, sender->pass);
    return NULL;
}

static bool run_pass(struct client *client, struct pass *pass)
{
    struct sender senders[SENDER_COUNT];
    for (size_t i = 0; i < SENDER_COUNT; i++) {
        senders[i] = (struct sender){.client = *client, .pass = pass};
        senders[i].client.handle = curl_easy_duphandle(client->handle);
        ASSERT(senders[i].client.handle != NULL);
        ASSERT(pthread_create(&senders[i].thread, NULL, run_sender, &senders[i]) == 0);
    }
    for (size_t i = 0; i < SENDER_COUNT; i++) {
        pthread_join(senders[i].thread, NULL);
        curl_easy_cleanup(senders[i].client.handle);
        client->is_misused |= senders[i].client.is_misused;
    }
    return pass->failure.message[0] == '\0';
}

static void print_report(const struct pass *pass)
{
    const struct line_refusal *refusals = (const void *)pass->file->refusals.data;
    size_t count = wallet_file_sort_refusals(pass->file);
    bool as_json = pass->settings->json;
    char balance[AMOUNT_TEXT_BYTES];
    snprintf(balance, sizeof balance, "%lld.%02lld", pass->centavos / 100, pass->centavos % 100);
    if (as_json) {
        printf("{\"imported\":%s,\"added\":%lld,\"present\":%lld,\"balance\":\"%s\",\"refusals\":[",
               pass->is_check ? "false" : "true", pass->added, pass->present, balance);
    }
    for (size_t i = 0; i < count; i++) {
        json_t *refusal = json_pack("{s:I, s:s?}", "line", (json_int_t)refusals[i].line, "cause",
                                    refusals[i].cause);
        if (as_json) {
            fputs(i > 0 ? "," : "", stdout);
            json_dumpf(refusal, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        } else {
            printf("line %u: ", refusals[i].line);
            client_print_member(refusal, "cause", 0);
            putchar('\n');
        }
        json_decref(refusal);
    }
    if (as_json) {
        puts("]}");
    } else if (count == 0) {
        printf("%s %lld wallets, with R$ %s in all. Already here: %lld.\n",
               pass->is_check ? "Would import" : "Imported", pass->added, balance, pass->present);
    }
}

static enum exit_code send_file(struct client *client, struct pass *check, struct error *error)
{
    struct pass write = *check;
    write.is_check = false;
    if (!run_pass(client, check)) {
        *error = check->failure;
        return EXIT_FAILED;
    }
    size_t refused = check->file->refusals.size / sizeof(struct line_refusal);
    if (refused > 0 || check->settings->dry_run) {
        print_report(check);
    } else if (run_pass(client, &write)) {
        print_report(&write);
    } else {
        error_set(error, "part of the file may be imported, and a second run completes it: %s",
                  write.failure.message);
        return EXIT_FAILED;
    }
    if (refused > 0) {
        error_set(error, "nothing was imported; refusals: %zu", refused);
    }
    return refused > 0 ? EXIT_FAILED : EXIT_OK;
}

static enum exit_code import(struct client *client, const struct settings *settings,
                             struct error *error)
{
    struct wallet_file file = {0};
    struct pass check = {settings, &file, .is_check = true, .lock = PTHREAD_MUTEX_INITIALIZER};
    char cut_over[INSTANT_TEXT_BYTES];
    uint64_t cut_over_ns = 0;
    if (settings->cut_over != NULL) {
        const char *complaint = sheet_read_instant(settings->cut_over, &cut_over_ns);
        if (complaint != NULL) {
            error_set(error, "--cut-over %s", complaint);
            return EXIT_USAGE;
        }
        instant_format(cut_over_ns, cut_over);
        check.cut_over = cut_over;
    }
    enum exit_code code = wallet_file_read(&file, settings->words[1], error)
                              ? send_file(client, &check, error)
                              : EXIT_FAILED;
    wallet_file_release(&file);
    return code;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    if (settings->word_count == 2 && strcmp(settings->words[0], "import") == 0) {
        return client_run(settings, import, error);
    }
    error_set(error, "expected import FILE; see --help");
    return EXIT_USAGE;
}

const struct command wallets_command = {
    .name = "wallets",
    .summary = "move existing wallets in from a CSV file, with their numbers and balances",
    .example = "lastro wallets import contas.csv --dry-run --data ./data\n"
               "  lastro wallets import contas.csv --cut-over 2027-03-01T00:00:00-03:00",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_IMPORT | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
