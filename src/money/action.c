#include "money/action.h"

#include "base/json.h"

enum { REASON_CHARACTERS_MAX = 500 };

bool action_read(struct action *action, const struct fields *fields, const char *principal)
{
    action->who = principal;
    return fields_text(fields, "reason", REQUIRED, REASON_CHARACTERS_MAX, &action->why);
}

bool action_read_optional(struct action *action, const struct fields *fields, const char *principal,
                          const char *unsaid)
{
    const char *why = NULL;
    bool is_read = fields_text(fields, "reason", OPTIONAL, REASON_CHARACTERS_MAX, &why);
    *action = (struct action){principal, why != NULL ? why : unsaid};
    return is_read;
}

void action_record(struct db_transaction *transaction, const struct action *action, uint64_t now_ns,
                   const char *name, const char *subject)
{
    DB_QUERY(
        transaction, NULL,
        "INSERT INTO lastro.actions (at, who, action, subject, why) VALUES ($1, $2, $3, $4, $5)",
        DB_TIME(now_ns), DB_TEXT(action->who), DB_TEXT(name), DB_TEXT(subject),
        DB_TEXT(action->why));
}

void action_record_on(struct desk *desk, const struct action *action, const char *name, u128 id)
{
    char subject[UUID_TEXT_BYTES];
    id_to_text(id, subject);
    action_record(desk->transaction, action, desk->now_ns, name, subject);
}

bool action_commit_change(struct db_transaction *transaction, const struct action *action,
                          uint64_t now_ns, const char *name, const struct db_rows *changed)
{
    if (changed->count > 0) {
        json_t *subject = json_loads(db_text(changed, 0, 0), 0, NULL);
        action_record(transaction, action, now_ns, name, json_text_of(subject, "id"));
        json_decref(subject);
    }
    return db_commit(transaction);
}

bool action_commit(struct db *db, const struct action *action, uint64_t now_ns, const char *name,
                   const char *subject, struct denial *denial)
{
    struct db_transaction *transaction = db_begin(db);
    action_record(transaction, action, now_ns, name, subject);
    return db_commit(transaction) || deny_for_database(denial, db);
}
