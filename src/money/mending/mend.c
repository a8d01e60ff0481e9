#include "money/mending/mend.h"

#include "base/json.h"

bool mend_read(struct mend *mend, const struct mend_request *request, const char *names)
{
    struct fields fields = {request->body, "", &mend->errand.denial};
    return fields_allow(&fields, names) &&
           action_read(&mend->action, &fields, request->principal) &&
           fields_boolean(&fields, "dry_run", &mend->is_dry_run);
}

bool mend_read_key(struct mend *mend, const struct mend_request *request)
{
    json_t *asked = json_copy((json_t *)request->body);
    json_object_del(asked, "dry_run");
    mend->digest = json_digest(asked) ^ request->path_id;
    json_decref(asked);
    return (mend->is_dry_run && request->idempotency_key == NULL) ||
           fields_idempotency_key(request->principal, request->idempotency_key, &mend->key,
                                  &mend->errand.denial);
}

void mend_record(struct desk *desk, struct mend *mend, const char *name, struct payment *payment)
{
    char subject[UUID_TEXT_BYTES];
    id_to_text(payment->id, subject);
    action_record(desk->transaction, &mend->action, desk->now_ns, name, subject);
    if (mend->is_dry_run) {
        desk_add_details(desk, payment, json_pack("{s:b}", "dry_run", true));
    }
    mend->errand.payment = payment;
}

void mend_run(struct workplace *workplace, const struct flow *flow, struct mend *mend)
{
    struct errand *errand = &mend->errand;
    workplace->is_rehearsal = mend->is_dry_run;
    (mend->is_dry_run ? flow_transact : flow_run)(workplace, flow, &errand, 1);
}

bool mend_check_books(const struct desk *desk, struct denial *denial)
{
    return desk->halted == NULL || deny_for_halt(denial, desk->halted);
}
