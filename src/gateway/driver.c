#include "gateway/driver.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"

struct gateway_driver {
    struct loop *loop;
    struct gateway *gateway;
    struct loop_task step;
    uv_async_t wake;
    uv_timer_t timer;
};

static void step_soon(void *context)
{
    struct gateway_driver *driver = context;
    loop_defer(driver->loop, &driver->step);
}

static void wake_from_any_thread(void *context)
{
    struct gateway_driver *driver = context;
    uv_async_send(&driver->wake);
}

static void on_wake(uv_async_t *handle)
{
    step_soon(handle->data);
}

static void on_timer(uv_timer_t *handle)
{
    step_soon(handle->data);
}

static void step(struct loop_task *task)
{
    struct gateway_driver *driver = CONTAINER_OF(task, struct gateway_driver, step);
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t next_ns = gateway_step(driver->gateway, now_ns);
    if (next_ns == CLOCK_NEVER) {
        uv_timer_stop(&driver->timer);
    } else {
        uint64_t wait_ms = next_ns > now_ns ? (next_ns - now_ns - 1) / NS_PER_MS + 1 : 0;
        uv_timer_start(&driver->timer, on_timer, wait_ms, 0);
    }
}

struct gateway_driver *gateway_driver_start(struct loop *loop, struct ledger *ledger,
                                            const struct gateway_limits *limits)
{
    struct gateway_driver *driver = memory_allocate_zeroed(1, sizeof *driver);
    driver->loop = loop;
    driver->step.run = step;
    uv_async_init(&loop->uv, &driver->wake, on_wake);
    uv_timer_init(&loop->uv, &driver->timer);
    driver->wake.data = driver;
    driver->timer.data = driver;
    struct gateway_host host = {step_soon, wake_from_any_thread, driver, clock_wall_ns()};
    driver->gateway = gateway_create(ledger, limits, &host);
    step_soon(driver);
    return driver;
}

struct gateway *gateway_driver_core(struct gateway_driver *driver)
{
    return driver->gateway;
}

static bool has_connected_or_died(void *context)
{
    struct gateway_health health = gateway_health(context, clock_monotonic_ns());
    return health.started || health.death != NULL;
}

bool gateway_driver_connect(struct gateway_driver *driver, uint64_t timeout_ms, struct error *error)
{
    loop_run_until(driver->loop, has_connected_or_died, driver->gateway, timeout_ms);
    struct gateway_health health = gateway_health(driver->gateway, clock_monotonic_ns());
    if (health.death != NULL) {
        return error_set(error, "%s", health.death);
    }
    return health.started ||
           error_set(error,
                     "no answer from the ledger in %" PRIu64 " ms. The likely causes: the cluster "
                     "is down, has no quorum or cannot be reached; TB_CLUSTER_ID is not its id; "
                     "TB_ADDRESSES does not list its replicas in their order; or its client "
                     "connections are all taken (32 by default, 8 with --development). "
                     "lastro doctor tells these apart",
                     timeout_ms);
}

static void on_wake_closed(uv_handle_t *handle)
{
    struct gateway_driver *driver = handle->data;
    loop_close_and_free(&driver->timer);
}

void gateway_driver_stop(struct gateway_driver *driver)
{
    gateway_destroy(driver->gateway); /* First, so that no thread is left to wake us. */
    loop_task_cancel(&driver->step);
    uv_timer_stop(&driver->timer);
    uv_close((uv_handle_t *)&driver->wake, on_wake_closed);
}
