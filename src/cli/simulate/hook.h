/* The simulator's side of HTTP: the webhook by which it takes lastro's requests. */
#pragma once

#include "cli/simulate/rail.h"

struct hook;

/* Listens on --listen and registers that address with lastro, or takes over the webhook that has it
 * already, with its backlog. NULL, with `error` set, on failure. */
struct hook *hook_open(struct rail *rail, struct loop *loop, struct client *client,
                       struct error *error);

/* Answers the requests that the rail has taken since the last call. */
void hook_acknowledge(struct hook *hook);

/* The webhook stays registered, so that requests wait for the next run. Run the loop afterwards. */
void hook_close(struct hook *hook);
