/* Bearer tokens and their scopes. Only a keyed digest of each secret stays in memory, and no
 * secret is ever put in an error. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "net/exchange.h"

struct tokens;

/* `token` has every scope, and `file` lists named tokens; either may be NULL. With neither, the
 * token is the one in the existing `data_directory`, and is made if need be. NULL, with `error`
 * set, on failure or if all three are NULL. */
struct tokens *tokens_load(const char *token, const char *file, const char *data_directory,
                           struct error *error);

/* Reads the file again, if there is one. On failure the old tokens stay in use. */
bool tokens_reload(struct tokens *tokens, struct error *error);

/* Accepts NULL. */
void tokens_destroy(struct tokens *tokens);

/* The `enum scope` bits that a secret grants, or 0. It copies the name of a token that it knows.
 * The time taken tells nothing about how near a guess came. */
unsigned tokens_scopes(const struct tokens *tokens, const char *secret, size_t length,
                       char name[static PRINCIPAL_BYTES]);
