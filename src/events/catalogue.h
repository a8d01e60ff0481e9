/* The one list of the errors that handling a message can meet, and of what each calls for. */
#pragma once

#include "db/db.h"

enum error_class {
    ERROR_UNCATALOGUED,   /* A few tries, then a dead letter. */
    ERROR_PERMANENT,      /* A dead letter at once. */
    ERROR_INFRASTRUCTURE, /* Tried again for as long as it takes, with no attempt charged. */
};

enum error_class catalogue_classify(const char *code);

/* The code, which is static, for a failed transaction. */
const char *catalogue_code_of(const struct db_error *error);
