#include "onboarding/directory/mirror.h"

#include "base/clock.h"
#include "base/json.h"
#include "money/desk.h"
#include "money/fields.h"

enum { PAGE_SIZE = 1000 };

struct columns {
    struct db_array ids, regions, versions, tax_ids, wallets;
};

static bool authenticate(struct mirror_call *call, const struct db_rows *regions)
{
    for (uint32_t row = 0; row < regions->count; row++) {
        if (strcmp(db_text(regions, row, 0), call->region) == 0 &&
            webhook_verify(call->proof, db_bytes(regions, row, 1), clock_wall_ns())) {
            return true;
        }
    }
    return deny(&call->denial, 401, "bad_signature",
                "the call is not signed, within the last five minutes, with this region's secret");
}

static int64_t version_of(const struct mirror_call *call)
{
    return json_integer_value(json_object_get(call->event, "version"));
}

static void add_wallet(struct columns *of, struct mirror_call *call)
{
    struct fields fields = {call->event, "", &call->denial};
    struct fields holder = {.prefix = "holder."};
    char tax_id[TAX_ID_BYTES];
    u128 id = 0;
    if (!fields_id(&fields, "id", REQUIRED, &id) || !fields_object(&fields, "holder", &holder) ||
        !fields_wire_form(&holder, "tax_id", REQUIRED, tax_id_read_shape, tax_id) ||
        !(version_of(call) > 0 || fields_refuse(&fields, "version", "must be above zero"))) {
        return;
    }
    json_t *wallet = json_copy((json_t *)call->event);
    struct buffer text = {0};
    json_object_del(wallet, "event");
    json_object_del(wallet, "region");
    json_append(&text, wallet);
    db_array_add_id(&of->ids, id);
    db_array_add_text(&of->regions, call->region);
    db_array_add_integer(&of->versions, version_of(call));
    db_array_add_text(&of->tax_ids, tax_id);
    db_array_add(&of->wallets, text.data, text.size);
    buffer_release(&text);
    json_decref(wallet);
}

static bool is_about_a_wallet(const struct mirror_call *call)
{
    const char *type = json_text_of(call->event, "event");
    return type != NULL && strncmp(type, "wallet.", sizeof "wallet." - 1) == 0 &&
           json_object_get(call->event, "holder") != NULL;
}

static void judge(struct mirror_call *call, const struct db_rows *kept, uint32_t row)
{
    if (strcmp(db_text(kept, row, 0), call->region) != 0) {
        deny(&call->denial, 403, "wallet_of_another_region", "another region has this wallet");
    } else {
        call->outcome = db_integer(kept, row, 1) == version_of(call) ? "applied" : "stale";
    }
}

void mirror_apply(struct db *db, struct mirror_call *calls, uint32_t count)
{
    struct db_transaction *transaction = db_begin(db);
    struct db_rows regions;
    struct db_rows kept;
    struct columns of = {0};
    bool knows_regions = DB_QUERY(transaction, &regions, "SELECT name, secret FROM lastro.regions");
    for (struct mirror_call *call = calls; knows_regions && call < calls + count; call++) {
        if (authenticate(call, &regions) && is_about_a_wallet(call)) {
            add_wallet(&of, call);
        } else if (call->denial.code == NULL) {
            call->outcome = "ignored";
        }
    }
    if (of.ids.count > 0) {
        DB_QUEUE(transaction, &kept, "SELECT * FROM lastro.mirror_wallets($1, $2, $3, $4, $5)",
                 DB_UUIDS(&of.ids), DB_TEXTS(&of.regions), DB_INTEGERS(&of.versions),
                 DB_TEXTS(&of.tax_ids), DB_TEXTS(&of.wallets));
    }
    DB_RELEASE_COLUMNS(of);
    bool committed = db_commit(transaction);
    uint32_t row = 0;
    for (struct mirror_call *call = calls; call < calls + count; call++) {
        if (call->denial.code == NULL && call->outcome == NULL && committed) {
            judge(call, &kept, row++);
        } else if (call->denial.code == NULL && call->outcome == NULL) {
            deny_for_database(&call->denial, db);
        }
    }
}

bool mirror_announce(const struct money *money, struct db *db, const struct action *action,
                     int64_t *after, uint32_t *count)
{
    struct arena arena = {0};
    struct desk desk;
    struct db_rows rows;
    struct wallet wallet = {0};
    desk_open(&desk, money, db, &arena);
    DB_QUERY(desk.transaction, &rows,
             "SELECT * FROM lastro.wallets WHERE serial > $1 ORDER BY serial LIMIT $2",
             DB_INTEGER(*after), DB_INTEGER(PAGE_SIZE));
    for (uint32_t row = 0; row < rows.count; row++) {
        wallet_read(&wallet, &rows, row);
        desk_announce_wallet(&desk, &wallet, "wallet.snapshot");
    }
    char subject[48];
    snprintf(subject, sizeof subject, "after %lld", (long long)*after);
    action_record(desk.transaction, action, desk.now_ns, "wallets.announce", subject);
    *count = rows.count;
    *after = rows.count == PAGE_SIZE ? wallet.serial : 0;
    bool committed = desk_commit(&desk);
    arena_release(&arena);
    return committed;
}
