/* Portuguese in plain ASCII, for the places that carry or compare nothing else. */
#pragma once

#include <stdbool.h>

/* Returns UTF-8 text without its accents ("São João" gives "Sao Joao"), with straight quotes and
 * dashes, and with blanks trimmed and single. Characters that have no such form are left out, and
 * then `complete` is false. The caller frees the result. */
char *accents_remove(const char *text, bool *complete);
