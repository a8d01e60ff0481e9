/* Reading any BR Code, and making static ones for wallets. */
#include "api/http/money/lists.h"
#include "base/json.h"
#include "money/charge.h"
#include "money/initiation.h"

/* A dynamic code's own amount and txid are shown as they are written, and bind nobody. */
static json_t *describe(const struct brcode *code)
{
    struct initiation initiation;
    struct denial obstacle;
    bool is_payable = initiation_of_code(&initiation, code, &obstacle);
    return json_pack(
        "{s:s, s:b, s:s*, s:b, s:s*, s:s*, s:s*, s:o*, s:s*, s:s*, s:s, s:s, s:s*, s:s*, s:s*}",
        "kind", brcode_kind_name(code->kind), "payable", is_payable, "obstacle",
        is_payable ? NULL : obstacle.detail, "single_use", code->single_use, "key",
        unless_empty(is_payable ? initiation.key : code->key), "url", unless_empty(code->url),
        "recurrence_url", unless_empty(code->recurrence_url), "amount",
        code->amount_units != 0 ? listing_json_amount(code->amount_units) : NULL, "txid",
        unless_empty(code->txid), "description", unless_empty(code->description), "name",
        code->name, "city", code->city, "postal_code", unless_empty(code->postal_code), "category",
        unless_empty(code->category), "withdrawal_ispb", unless_empty(code->withdrawal_ispb));
}

static void decode(struct db *db, struct worker_call *call)
{
    (void)db;
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    struct brcode code;
    bool is_read = fields_allow(&fields, "payload") && initiation_decode(&code, &fields, "payload");
    money_answer_object(call, is_read ? describe(&code) : NULL, &denial);
}

static void create(struct db *db, struct worker_call *call)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct denial denial;
    json_t *code = charge_create(&workplace, call->body, worker_principal(call),
                                 call->idempotency_key, &denial);
    money_answer(call, 201, code, &denial);
    arena_release(&workplace.arena);
}

static void show(struct db *db, struct worker_call *call)
{
    struct denial denial;
    money_answer_object(call, charge_find(db, money_path_id(call), &denial), &denial);
}

static void draw(struct db *db, struct worker_call *call)
{
    const char *format = worker_parameter(call, "format");
    bool is_svg = format != NULL && strcmp(format, "svg") == 0;
    if (format != NULL && !is_svg && strcmp(format, "png") != 0) {
        worker_refuse(call, 422, "invalid_field", "format must be png or svg");
        return;
    }
    struct denial denial;
    json_t *code = charge_find(db, money_path_id(call), &denial);
    if (code == NULL) {
        money_refuse(call, &denial);
        return;
    }
    struct buffer image = {0};
    (is_svg ? brcode_draw_svg : brcode_draw_png)(json_text_of(code, "payload"), &image);
    worker_answer_bytes(call, 200, is_svg ? "image/svg+xml" : "image/png", &image);
    json_decref(code);
}

static void show_key(struct db *db, struct worker_call *call)
{
    struct denial denial;
    money_answer_object(call, charge_find_key(db, money_path_id(call), &denial), &denial);
}

static void set_key(struct db *db, struct worker_call *call)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct denial denial;
    if (charge_set_key(&workplace, money_path_id(call), call->body, worker_principal(call),
                       &denial)) {
        show_key(db, call);
    } else {
        money_refuse(call, &denial);
    }
    arena_release(&workplace.arena);
}

void brcode_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/brcodes/decode", SCOPE_READ, .handle = decode},
        {"POST", "/v1/brcodes", SCOPE_WRITE, .handle = create},
        {"GET", "/v1/brcodes/{id}", SCOPE_READ, .handle = show},
        {"GET", "/v1/brcodes/{id}/image", SCOPE_READ, .handle = draw, .query = "format"},
        {"GET", "/v1/wallets/{id}/pix-key", SCOPE_READ, .handle = show_key},
        {"PUT", "/v1/wallets/{id}/pix-key", SCOPE_ADMIN, .handle = set_key},
    };
    MONEY_ROUTES_ADD(routes, all);
}
