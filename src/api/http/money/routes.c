#include "api/http/money/routes.h"

void money_routes_add_all(struct worker_routes *routes, struct money *money)
{
    const struct money_routes all = {routes, money};
    calendar_routes_add(&all);
    brcode_routes_add(&all);
    import_routes_add(&all);
    key_lookup_routes_add(&all);
    participant_list_routes_add(&all);
    book_routes_add(&all);
    escrow_routes_add(&all);
    directory_routes_add(&all);
    history_routes_add(&all);
    mending_routes_add(&all);
    payment_routes_add(&all);
    reconciliation_routes_add(&all);
    block_routes_add(&all);
    limit_routes_add(&all);
    restore_routes_add(&all);
    return_routes_add(&all);
    sandbox_routes_add(&all);
    wallet_care_routes_add(&all);
    schedule_routes_add(&all);
    wallet_routes_add(&all);
}

void money_route_add(const struct money_routes *routes, struct worker_route route)
{
    route.context = routes->money;
    if (route.deadline_ms == 0) {
        route.deadline_ms = routes->money->settings->money_deadline_ms;
    }
    worker_routes_add(routes->routes, &route);
}

void money_route_add_each(const struct money_routes *routes, const struct worker_route *all,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        money_route_add(routes, all[i]);
    }
}

struct workplace money_workplace(struct db *db, struct worker_call **calls, uint32_t count)
{
    struct workplace workplace = {money_of(calls[0]), db, .answer_by_ns = calls[0]->deadline_ns};
    for (uint32_t i = 1; i < count; i++) {
        if (calls[i]->deadline_ns < workplace.answer_by_ns) {
            workplace.answer_by_ns = calls[i]->deadline_ns;
        }
    }
    return workplace;
}

u128 money_path_id(const struct worker_call *call)
{
    u128 id = 0;
    return id_parse(worker_parameter(call, "id"), &id) ? id : 0;
}

void money_refuse(struct worker_call *call, const struct denial *denial)
{
    worker_refuse(call, denial->status, denial->code, "%s", denial->detail);
    call->may_have_changed |= denial->is_uncertain;
    if (denial->fact_name != NULL) {
        worker_explain(call, json_pack("{s:s}", denial->fact_name, denial->fact));
    }
}

bool money_read_action(struct worker_call *call, const char *members, struct action *action)
{
    struct denial denial;
    const struct fields fields = {call->body, "", &denial};
    bool is_read = action_read_optional(action, &fields, worker_principal(call), "") &&
                   (members == NULL || fields_allow(&fields, members));
    if (!is_read) {
        money_refuse(call, &denial);
    }
    return is_read;
}

void money_answer_errand(struct worker_call *call, int http_status, const struct errand *errand)
{
    if (errand->denial.code != NULL) {
        money_refuse(call, &errand->denial);
        return;
    }
    struct buffer text = {0};
    payment_describe(&text, errand->payment, NULL);
    buffer_append_text(&text, "\n");
    worker_answer_bytes(call, http_status, "application/json", &text);
}

void money_answer(struct worker_call *call, int http_status, json_t *object,
                  const struct denial *denial)
{
    if (object != NULL) {
        worker_answer(call, http_status, object);
    } else {
        money_refuse(call, denial);
    }
}

void money_serve(struct db *db, struct worker_call **calls, uint32_t count,
                 const struct money_service *service)
{
    struct workplace workplace = money_workplace(db, calls, count);
    char *items = arena_allocate_zeroed(&workplace.arena, count * service->item_size);
    struct errand *errands[WORKER_BATCH_MAX];
    for (uint32_t i = 0; i < count; i++) {
        errands[i] = (void *)(items + i * service->item_size);
        service->read(errands[i], calls[i]);
    }
    if (service->run != NULL) {
        service->run(&workplace, errands, count);
    } else {
        flow_run(&workplace, service->flow, errands, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (errands[i]->denial.code == NULL && service->answer != NULL) {
            service->answer(calls[i], errands[i]);
        } else {
            money_answer_errand(calls[i], 201, errands[i]);
        }
    }
    arena_release(&workplace.arena);
}
