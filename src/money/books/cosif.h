/* The operator's map from the accounts of the books to COSIF codes. lastro has no codes of its own:
 * the right ones depend on the kind of institution, and Banco Central revises the plan. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* `setting` is COSIF_ACCOUNTS, and may be NULL. */
bool cosif_check(const char *setting, struct error *error);

/* For one that has been checked: a new object from account names to codes. */
json_t *cosif_map(const char *setting);

/* NULL if it has none. */
const char *cosif_code(const json_t *map, int64_t account);
