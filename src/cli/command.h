/* The commands of the binary. Each lives in its own file and is listed in main.c. */
#pragma once

#include "base/settings.h"

enum exit_code {
    EXIT_OK = 0,
    EXIT_FAILED = 1, /* The job could not be done, or a check that it ran failed. */
    EXIT_USAGE = 2,
    EXIT_DEGRADED = 3, /* The job was done, and it found something that needs attention. */
};

struct command {
    const char *name;
    const char *summary;
    const char *example; /* Shows each of its actions, which is how a mistyped one is guessed. */
    unsigned settings_groups; /* Besides SETTINGS_COMMON. */
    bool quiet;               /* Its report says it all, so it logs only at the debug level. */

    /* If it sets `error`, main prints it. */
    enum exit_code (*run)(const struct settings *settings, struct error *error);
};

extern const struct command adjust_command, reserve_command, stuck_command, suspense_command;
extern const struct command bench_command;
extern const struct command reconcile_command;
extern const struct command books_command;
extern const struct command dead_letters_command;
extern const struct command doctor_command;
extern const struct command events_command;
extern const struct command gateway_command;
extern const struct command participants_command;
extern const struct command rebuild_command;
extern const struct command restore_command;
extern const struct command serve_command;
extern const struct command wallets_command;
extern const struct command simulate_command;
extern const struct command holds_command;
