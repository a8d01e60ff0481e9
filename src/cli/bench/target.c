#include "cli/bench/target.h"

#include "base/memory.h"

static void update_room(struct bench_target *target, struct bench_carrier *carrier)
{
    if (carrier->calls >= carrier->calls_max) {
        list_remove(&carrier->link);
    } else if (!list_is_linked(&carrier->link)) {
        list_push_back(&target->roomy, &carrier->link);
    }
}

static void announce_change(struct bench_target *target)
{
    if (target->changed != NULL) {
        loop_defer(target->loop, target->changed);
    }
}

void bench_target_send(struct bench_target *target, struct bench_call *call,
                       const struct bench_question *question)
{
    call->carrier = CONTAINER_OF(list_pop_front(&target->roomy), struct bench_carrier, link);
    call->carrier->calls++;
    update_room(target, call->carrier);
    target->methods->send(call, question);
}

void bench_carrier_limit(struct bench_target *target, struct bench_carrier *carrier,
                         uint32_t calls_max)
{
    if (carrier->calls_max == 0 && calls_max > 0) {
        target->carriers_up++;
    } else if (carrier->calls_max > 0 && calls_max == 0) {
        target->carriers_up--;
        target->carriers_lost++;
    }
    carrier->calls_max = calls_max;
    update_room(target, carrier);
    announce_change(target);
}

void bench_carrier_finish(struct bench_target *target, struct bench_carrier *carrier,
                          struct bench_call *call, const struct bench_answer *answer)
{
    carrier->calls--;
    update_room(target, carrier);
    announce_change(target);
    if (call != NULL) {
        target->answered(target->context, call, answer);
    }
}
