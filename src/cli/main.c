#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/memory.h"
#include "cli/command.h"

static const struct command *const commands[] = {
    &gateway_command, &serve_command,        &bench_command,  &doctor_command,
    &holds_command,   &dead_letters_command, &events_command,
};

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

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

static enum exit_code run(const struct command *command, int count, char **arguments)
{
    for (int i = 0; i < count; i++) {
        if (asks_for_help(arguments[i])) {
            print_help(command);
            return EXIT_OK;
        }
    }
    struct settings settings;
    struct error error = {""};
    enum exit_code code = EXIT_USAGE;
    if (settings_load(&settings, command->settings_groups | SETTINGS_COMMON, count, arguments,
                      &error)) {
        if (log_set_level(settings.log_level)) {
            if (command->quiet && strcasecmp(settings.log_level, "debug") != 0) {
                log_set_level("off");
            }
            prepare_process();
            code = command->run(&settings, &error);
        } else {
            error_set(&error, "LASTRO_LOG_LEVEL must be debug, info, warning, error or off");
        }
    }
    if (code != EXIT_OK && error.message[0] != '\0') {
        fprintf(stderr, "lastro %s: %s\n", command->name, error.message);
    }
    settings_release(&settings);
    return code;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    const char *name = arguments[1];
    if (asks_for_help(name) || strcmp(name, "help") == 0) {
        print_commands(stdout);
        return EXIT_OK;
    }
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        puts("lastro " LASTRO_VERSION);
        return EXIT_OK;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            return (int)run(commands[i], count - 2, arguments + 2);
        }
    }
    fprintf(stderr, "lastro: unknown command %s; see lastro --help\n", name);
    return EXIT_USAGE;
}
