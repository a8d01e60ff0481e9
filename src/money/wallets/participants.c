#include "money/wallets/participants.h"

#include <sql.h>

#include "money/action.h"

enum { PARTICIPANTS_MAX = 1000 };

struct registration {
    char ispb[ISPB_BYTES], settler[ISPB_BYTES];
    const char *name;
    bool active;
    struct action action;
};

static bool read_registration(struct registration *given, const json_t *parameters,
                              const struct fields *body, const char *principal)
{
    const struct fields path = {parameters, "", body->denial};
    return fields_wire_form(&path, "ispb", REQUIRED, ispb_read, given->ispb) &&
           fields_allow(body, "name settler active reason") &&
           fields_text(body, "name", OPTIONAL, NAME_CHARACTERS_MAX, &given->name) &&
           /* Said outright, so that no omission or blank ever turns an indirect participant direct.
            */
           (json_object_get(body->object, "settler") != NULL ||
            deny(body->denial, 422, "missing_field",
                 "settler is missing: give its ISPB, or null for a direct participant")) &&
           fields_wire_form(body, "settler",
                            fields_get(body, "settler") != NULL ? REQUIRED : OPTIONAL, ispb_read,
                            given->settler) &&
           (strcmp(given->settler, given->ispb) != 0 ||
            fields_refuse(body, "settler", "must be null for a participant that settles itself")) &&
           fields_boolean(body, "active", &given->active) &&
           action_read(&given->action, body, principal);
}

static bool check_register(const struct db_rows *rows, struct denial *denial)
{
    if (db_integer(rows, 0, 0) > PARTICIPANTS_MAX) {
        return deny(denial, 422, "too_many_participants", "at most %d can be registered",
                    PARTICIPANTS_MAX);
    }
    return db_is_null(rows, 0, 1) ||
           deny(denial, 422, "settler_not_direct",
                "%s would settle for another participant, so it must be direct",
                db_text(rows, 0, 1));
}

json_t *own_participant_put(const struct money *money, struct db *db, const json_t *parameters,
                            const struct fields *body, const char *principal)
{
    struct registration given = {.active = true};
    if (!read_registration(&given, parameters, body, principal)) {
        return NULL;
    }
    struct db_rows stored;
    struct db_rows checks;
    struct db_transaction *transaction = db_begin(db);
    DB_QUEUE(transaction, NULL, "LOCK lastro.participants IN SHARE ROW EXCLUSIVE MODE");
    DB_QUEUE(transaction, &stored, sql_money_wallets_put_participant, DB_TEXT(given.ispb),
             DB_TEXT(given.name), DB_TEXT(unless_empty(given.settler)), DB_BOOLEAN(given.active));
    if (DB_QUERY(transaction, &checks, sql_money_wallets_check_participants) &&
        !check_register(&checks, body->denial)) {
        db_rollback(transaction);
        return NULL;
    }
    action_record(transaction, &given.action, money_now_ns(money),
                  given.active ? "participant.register" : "participant.deactivate", given.ispb);
    if (!db_commit(transaction)) {
        deny_for_database(body->denial, db);
        return NULL;
    }
    return json_loads(db_text(&stored, 0, 0), 0, NULL);
}

bool own_participant_list(const struct money *money, struct db *db, struct listing *listing)
{
    (void)money;
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT to_json(p) FROM lastro.participants p ORDER BY ispb")) {
        return deny_for_database(listing->query.denial, db);
    }
    listing_begin(listing, "participants", NULL);
    for (uint32_t row = 0; row < rows.count; row++) {
        listing_add(listing, json_loads(db_text(&rows, row, 0), 0, NULL));
    }
    return listing_end(listing, NULL);
}
