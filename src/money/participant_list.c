#include "money/participant_list.h"

#include <sql.h>

#include "brazil/accents.h"
#include "brazil/participants_file.h"
#include "money/listing.h"

static const char *const list_names[] = {[PARTICIPANTS_STR] = "str", [PARTICIPANTS_PIX] = "pix"};

static bool store(const struct money *money, struct db *db, const struct participants_file *file,
                  const struct action *action, struct db_rows *differences)
{
    static const char *const access_names[] = {
        [PARTICIPANT_DIRECT] = "direct", [PARTICIPANT_INDIRECT] = "indirect"};
    struct {
        struct db_array ispbs, names, compes, accesses, plain_names;
    } of = {0};
    for (size_t i = 0; i < file->count; i++) {
        const struct listed_participant *listed = &file->participants[i];
        bool complete = false;
        char *plain_name = accents_remove(listed->name, &complete);
        db_array_add_text(&of.ispbs, listed->ispb);
        db_array_add_text(&of.names, listed->name);
        db_array_add_text(&of.compes, unless_empty(listed->compe));
        db_array_add_text(&of.accesses, access_names[listed->access]);
        db_array_add_text(&of.plain_names, plain_name);
        free(plain_name);
    }
    uint64_t now_ns = money_now_ns(money);
    struct db_transaction *transaction = db_begin(db);
    DB_QUEUE(transaction, differences,
             "SELECT * FROM lastro.import_participants($1, $2, $3, $4, $5, $6, $7, $8)",
             DB_TEXT(list_names[file->list]), DB_TIME(now_ns), DB_BOOLEAN(action == NULL),
             DB_TEXTS(&of.ispbs), DB_TEXTS(&of.names), DB_TEXTS(&of.compes), DB_TEXTS(&of.accesses),
             DB_TEXTS(&of.plain_names));
    DB_RELEASE_COLUMNS(of);
    if (action != NULL) {
        action_record(transaction, action, now_ns, "participants.import", list_names[file->list]);
    }
    return db_commit(transaction);
}

json_t *participant_list_import(const struct money *money, struct db *db, const void *bytes,
                                size_t size, const struct action *action, struct denial *denial)
{
    struct participants_file file;
    struct error error;
    if (!participants_file_read(bytes, size, &file, &error)) {
        deny(denial, 422, "invalid_participant_list", "%s", error.message);
        return NULL;
    }
    struct db_rows rows;
    json_t *report = NULL;
    if (store(money, db, &file, action, &rows)) {
        report = json_pack("{s:s, s:b, s:I, s:I, s:I, s:I, s:I}", "list", list_names[file.list],
                           "dry_run", action == NULL, "participants", (json_int_t)file.count,
                           "added", (json_int_t)db_integer(&rows, 0, 0), "removed",
                           (json_int_t)db_integer(&rows, 0, 1), "changed",
                           (json_int_t)db_integer(&rows, 0, 2), "without_ispb",
                           (json_int_t)file.without_ispb);
    } else {
        deny_for_database(denial, db);
    }
    participants_file_release(&file);
    return report;
}

json_t *participant_list_summarise(struct db *db, struct denial *denial)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows,
                 "SELECT list, length(ispbs) / 8, imported_at FROM lastro.participant_lists "
                 "ORDER BY list")) {
        deny_for_database(denial, db);
        return NULL;
    }
    json_t *lists = json_array();
    for (uint32_t row = 0; row < rows.count; row++) {
        json_array_append_new(lists, json_pack("{s:s, s:I, s:o}", "list", db_text(&rows, row, 0),
                                               "participants",
                                               (json_int_t)db_integer(&rows, row, 1), "imported_at",
                                               listing_json_instant(db_time_ns(&rows, row, 2))));
    }
    return json_pack("{s:o}", "lists", lists);
}

json_t *participant_list_read(struct db *db, const struct participant_query *query,
                              struct denial *denial)
{
    if (strcmp(query->list, list_names[PARTICIPANTS_STR]) != 0 &&
        strcmp(query->list, list_names[PARTICIPANTS_PIX]) != 0) {
        deny(denial, 404, "list_not_found", "the lists are pix and str");
        return NULL;
    }
    bool complete = false;
    const char *typed = query->search != NULL ? query->search : "";
    char *search = accents_remove(typed, &complete);
    struct db_rows rows;
    bool was_read =
        DB_READ(db, &rows, sql_money_listed_participants, DB_TEXT(query->list),
                DB_TEXT(complete ? search : typed),
                DB_TEXT(query->after != NULL ? query->after : ""), DB_INTEGER(query->limit + 1));
    free(search);
    if (!was_read) {
        deny_for_database(denial, db);
        return NULL;
    }
    json_t *page = json_array();
    for (uint32_t row = 0; row < rows.count && row < query->limit; row++) {
        json_array_append_new(page,
                              json_pack("{s:s, s:s, s:s?, s:s?}", "ispb", db_text(&rows, row, 0),
                                        "name", db_text(&rows, row, 1), "compe",
                                        db_text(&rows, row, 2), "access", db_text(&rows, row, 3)));
    }
    return json_pack("{s:o, s:s?}", "participants", page, "next_after",
                     rows.count > query->limit ? db_text(&rows, rows.count - 2, 0) : NULL);
}
