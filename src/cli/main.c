/* Finds the command, reads its settings, runs it and reports how it ended. */
#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>
#include <wchar.h>

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/spelling.h"
#include "cli/command.h"
#include "onboarding/hash_process.h"

static const struct command *const commands[] = {
    &gateway_command,   &serve_command,        &bench_command,    &doctor_command,
    &holds_command,     &dead_letters_command, &events_command,   &participants_command,
    &reconcile_command, &adjust_command,       &suspense_command, &reserve_command,
    &stuck_command,     &books_command,        &wallets_command,  &restore_command,
    &rebuild_command,   &simulate_command,
};

static void print_commands(FILE *out)
{
    fputs("lastro: the money path for teams who run payments on TigerBeetle\n\n"
          "Usage: lastro COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(out, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\nRun lastro COMMAND --help for its options, or lastro --version.\n", out);
}

static void print_help(const struct command *command)
{
    printf("lastro %s: %s\n\nExample:\n  %s\n\n"
           "Options (a flag overrides its variable, which overrides the file):\n",
           command->name, command->summary, command->example);
    settings_print_help(command->settings_groups | SETTINGS_COMMON, stdout);
    printf("\nExit status:\n"
           "  %d  done\n"
           "  %d  the job could not be done, or a check that it ran failed\n"
           "  %d  a mistake in the command line, or a setting that is missing or malformed\n"
           "  %d  done, and it found something that needs attention\n",
           EXIT_OK, EXIT_FAILED, EXIT_USAGE, EXIT_DEGRADED);
}

/* A closed peer or a file size limit is an error to handle, and connections need descriptors. */
static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool is_among(const char *word, int count, char **arguments)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(arguments[i], word) == 0) {
            return true;
        }
    }
    return false;
}

static void warn_of_variable(const void *context, const char *typed, const char *meant)
{
    const struct command *command = context;
    if (command->quiet) {
        fprintf(stderr, "lastro %s: ignoring the variable %s; did you mean %s?\n", command->name,
                typed, meant);
    } else {
        LOG(LOG_WARNING, "variable_ignored", LOG_TEXT("name", typed),
            LOG_TEXT("did_you_mean", meant));
    }
}

static void print_json_error(enum exit_code code, const struct error *error)
{
    json_t *document =
        json_pack("{s:o, s:i}", "error", json_message(error->message), "exit_status", (int)code);
    json_dumpf(document, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(document);
}

/* An action is the word that follows a command's name in its examples. */
static void suggest_action(const struct command *command, const char *typed, struct error *error)
{
    char lead[SPELLING_LENGTH_MAX + 1];
    snprintf(lead, sizeof lead, "lastro %s ", command->name);
    struct spelling spelling = {.typed = typed};
    struct arena arena = {0};
    for (const char *at = strstr(command->example, lead); at != NULL; at = strstr(at, lead)) {
        at += strlen(lead);
        size_t length = strcspn(at, " \n");
        if (islower((unsigned char)at[0])) {
            char *action = arena_allocate(&arena, length + 1);
            snprintf(action, length + 1, "%s", at);
            spelling_offer(&spelling, action);
        }
    }
    if (spelling.meant != NULL && strcmp(spelling.meant, typed) != 0) {
        error_set(error, "%s; did you mean %s?", error->message, spelling.meant);
    }
    arena_release(&arena);
}

static enum exit_code start(const struct command *command, const struct settings *settings,
                            struct error *error)
{
    if (!log_set_level(settings->log_level)) {
        error_set(error, "LASTRO_LOG_LEVEL must be debug, info, warning, error or off");
        return EXIT_USAGE;
    }
    settings_find_mistyped(command->settings_groups | SETTINGS_COMMON, warn_of_variable, command);
    if (command->quiet && strcasecmp(settings->log_level, "debug") != 0) {
        log_set_level("off");
    }
    prepare_process();
    enum exit_code code = command->run(settings, error);
    if (code == EXIT_USAGE && settings->word_count > 0) {
        suggest_action(command, settings->words[0], error);
    }
    return code == EXIT_FAILED && error->is_usage ? EXIT_USAGE : code;
}

static enum exit_code run(const struct command *command, int count, char **arguments)
{
    if (is_among("--help", count, arguments) || is_among("-h", count, arguments)) {
        print_help(command);
        return EXIT_OK;
    }
    struct settings settings;
    struct error error = {0};
    bool loaded = settings_load(&settings, command->settings_groups | SETTINGS_COMMON, count,
                                arguments, &error);
    enum exit_code code = loaded ? start(command, &settings, &error) : EXIT_USAGE;
    if (code != EXIT_OK && error.message[0] != '\0') {
        fprintf(stderr, "lastro %s: %s\n", command->name, error.message);
        /* A stream has no orientation until it is written to, and a report is the one document. */
        if (fwide(stdout, 0) == 0 && (settings.json || is_among("--json", count, arguments))) {
            print_json_error(code, &error);
        }
    }
    settings_release(&settings);
    return code;
}

/* NULL, after saying so, if there is none. */
static const struct command *find_command(const char *name)
{
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            return commands[i];
        }
        spelling_offer(&spelling, commands[i]->name);
    }
    spelling_offer(&spelling, "--help");
    spelling_offer(&spelling, "--version");
    if (spelling.meant != NULL) {
        fprintf(stderr, "lastro: unknown command %s; did you mean %s?\n", name, spelling.meant);
    } else if (name[0] == '-') { /* Not quoted, because it may hold a secret. */
        fputs("lastro: the command comes before its options; see lastro --help\n", stderr);
    } else {
        fprintf(stderr, "lastro: unknown command %s; see lastro --help\n", name);
    }
    return NULL;
}

static enum exit_code dispatch(int count, char **arguments)
{
    if (count == 0) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    const char *name = arguments[0];
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        puts("lastro " LASTRO_VERSION);
        return EXIT_OK;
    }
    bool help = strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0;
    if (help && count == 1) {
        print_commands(stdout);
        return EXIT_OK;
    }
    const struct command *command = find_command(help ? arguments[1] : name);
    if (command == NULL) {
        return EXIT_USAGE;
    }
    if (help) {
        print_help(command);
        return EXIT_OK;
    }
    return run(command, count - 1, arguments + 1);
}

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], HASH_PROCESS_ARGUMENT) == 0) {
        return hash_process_main();
    }
    enum exit_code code = dispatch(count - 1, arguments + 1);
    /* A report that was cut short, as by a full disk, must not pass for a whole one. */
    bool flushed = fflush(stdout) == 0;
    if (!flushed || ferror(stdout)) {
        fprintf(stderr, "lastro: could not write all of its output%s%s\n", flushed ? "" : ": ",
                flushed ? "" : strerror(errno));
        return EXIT_FAILED;
    }
    return (int)code;
}
