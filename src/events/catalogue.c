#include "events/catalogue.h"

#include "base/assert.h"
#include "base/memory.h"

static const struct entry {
    const char *code;
    enum error_class class;
    enum db_fault fault;  /* The failure of the database that has this code, if any, */
    const char *sqlstate; /* and how its SQLSTATE starts. */
} entries[] = {
    {"message_too_large", .class = ERROR_PERMANENT},
    {"malformed_json", .class = ERROR_PERMANENT},
    {"missing_event", .class = ERROR_PERMANENT},
    {"unknown_event", .class = ERROR_PERMANENT},
    {"missing_field", .class = ERROR_PERMANENT},
    {"invalid_field", .class = ERROR_PERMANENT},
    {"conflicting_duplicate", .class = ERROR_PERMANENT},
    {"unknown_lookup", .class = ERROR_PERMANENT},
    {"unknown_payment", .class = ERROR_PERMANENT},
    {"contradictory_verdict", .class = ERROR_PERMANENT},
    {"not_finished", .class = ERROR_INFRASTRUCTURE},
    {"invalid_value", ERROR_PERMANENT, DB_REFUSED, "22"},
    {"constraint_violated", ERROR_PERMANENT, DB_REFUSED, "23"},
    {"database_unavailable", ERROR_INFRASTRUCTURE, DB_UNAVAILABLE, ""},
    {"commit_unknown", ERROR_INFRASTRUCTURE, DB_UNKNOWN, ""},
};

enum error_class catalogue_classify(const char *code)
{
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (strcmp(entry->code, code) == 0) {
            return entry->class;
        }
    }
    return ERROR_UNCATALOGUED;
}

const char *catalogue_code_of(const struct db_error *error)
{
    ASSERT(error->fault != DB_NO_FAULT);
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (entry->fault == error->fault &&
            strncmp(error->sqlstate, entry->sqlstate, strlen(entry->sqlstate)) == 0) {
            return entry->code;
        }
    }
    return "database_error";
}
