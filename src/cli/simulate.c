/* `lastro simulate`: plays the rail connector, and callers, against a running `lastro serve`. */
#include <signal.h>

#include "base/log.h"
#include "base/memory.h"
#include "brazil/calendar.h"
#include "cli/simulate/callers.h"
#include "cli/simulate/hook.h"
#include "cli/simulate/jetstream_link.h"

enum { TICK_MS = 10 };

struct simulation {
    struct loop loop;
    uv_timer_t ticker;
    uv_signal_t signals[2];
    struct world world;
    struct rail rail;
    struct callers callers;
    struct jetstream_link *nats;
    struct hook *hook;
    bool plays_rail, is_stopped, has_failed;
    struct error *error;
};

/* In this order, lastro hears of nothing that the rail could forget. */
static void tick(uv_timer_t *ticker)
{
    struct simulation *simulation = ticker->data;
    const struct settings *settings = simulation->world.settings;
    if (settings->incoming_rate > 0 || settings->caller_rate > 0) {
        world_refresh(&simulation->world);
    }
    if (simulation->nats != NULL) {
        jetstream_link_receive(simulation->nats, rail_take, &simulation->rail);
    }
    rail_make_traffic(&simulation->rail);
    callers_call(&simulation->callers);
    if (simulation->has_failed || !book_sync(&simulation->rail.book, simulation->error)) {
        simulation->has_failed = true;
        return;
    }
    if (simulation->nats != NULL) {
        jetstream_link_acknowledge(simulation->nats);
    } else if (simulation->hook != NULL) {
        hook_acknowledge(simulation->hook);
    }
    courier_dispatch(simulation->world.courier);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct simulation *simulation = handle->data;
    simulation->is_stopped = true;
}

static bool is_over(void *context)
{
    const struct simulation *simulation = context;
    return simulation->is_stopped || simulation->has_failed ||
           (!simulation->plays_rail && callers_are_done(&simulation->callers));
}

static void play(struct simulation *simulation)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&simulation->loop.uv, &simulation->signals[i]);
        simulation->signals[i].data = simulation;
        uv_signal_start(&simulation->signals[i], on_signal, numbers[i]);
    }
    uv_timer_init(&simulation->loop.uv, &simulation->ticker);
    simulation->ticker.data = simulation;
    uv_timer_start(&simulation->ticker, tick, 0, TICK_MS);
    world_open_wallets(&simulation->world);
    LOG(LOG_INFO, "simulator_ready", LOG_TEXT("over", simulation->nats != NULL ? "nats" : "http"),
        LOG_NUMBER("seed", simulation->world.settings->seed));
    loop_run_until(&simulation->loop, is_over, simulation, UINT64_MAX);
    uv_close((uv_handle_t *)&simulation->ticker, NULL);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_close((uv_handle_t *)&simulation->signals[i], NULL);
    }
}

/* It makes money from nothing, and says that payments were made which were not. */
static bool check_play_money(struct client *client, const struct settings *settings,
                             struct error *error)
{
    json_t *page = client_call(client, "GET", "/v1/payments?limit=1", NULL, error);
    bool is_safe =
        page != NULL &&
        (settings->play_money || json_array_size(json_object_get(page, "payments")) == 0 ||
         error_set(error, "this lastro already has payments, and the simulator would "
                          "add false ones; if none of its money is real, add --play-money"));
    json_decref(page);
    return is_safe;
}

static bool start(struct simulation *simulation, struct client *client,
                  const struct settings *settings, struct error *error)
{
    struct world *world = &simulation->world;
    bool by_nats = simulation->plays_rail && settings->nats_url != NULL;
    if (!world_init(world, settings, error) || !check_play_money(client, settings, error) ||
        (by_nats && (simulation->nats = jetstream_link_open(settings, error)) == NULL)) {
        return false;
    }
    world->courier = courier_create(&simulation->loop, client, simulation->nats);
    callers_init(&simulation->callers, world);
    if (!rail_init(&simulation->rail, world, error)) {
        return false;
    }
    if (simulation->plays_rail && !by_nats) {
        simulation->hook = hook_open(&simulation->rail, &simulation->loop, client, error);
        return simulation->hook != NULL;
    }
    return true;
}

static void print_counts(const json_t *counts)
{
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach((json_t *)counts, name, count)
    {
        struct buffer text = {0};
        client_append_printable(&text, name, strlen(name));
        printf("%10lld %s\n", json_integer_value(count), (const char *)text.data);
        buffer_release(&text);
    }
}

static enum exit_code simulate(struct client *client, const struct settings *settings,
                               struct error *error)
{
    struct simulation simulation = {.plays_rail = settings->word_count == 0, .error = error};
    loop_init(&simulation.loop);
    bool has_started = start(&simulation, client, settings, error);
    if (has_started) {
        play(&simulation);
        (settings->json ? client_print_json : print_counts)(simulation.world.counts);
    }
    bool has_dead_letters = json_object_get(simulation.world.counts, "dead_letters") != NULL;
    hook_close(simulation.hook);
    if (simulation.world.courier != NULL) {
        courier_destroy(simulation.world.courier);
    }
    loop_finish(&simulation.loop);
    jetstream_link_close(simulation.nats);
    rail_release(&simulation.rail);
    world_release(&simulation.world);
    return !has_started || simulation.has_failed ? EXIT_FAILED
           : has_dead_letters                    ? EXIT_DEGRADED
                                                 : EXIT_OK;
}

static enum exit_code write_statement(const struct settings *settings, struct error *error)
{
    int32_t day = 0;
    if (settings->memory == NULL || settings->day == NULL || !date_parse(settings->day, &day)) {
        error_set(error,
                  "a statement needs the rail's --memory FILE and a --day such as 2027-03-01");
        return EXIT_USAGE;
    }
    if (settings->json) {
        error_set(error, "statement writes CSV, which is what lastro reconcile reads");
        return EXIT_USAGE;
    }
    return book_write_statement(settings->memory, day, stdout, error) ? EXIT_OK : EXIT_FAILED;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    const char *action = settings->word_count == 1 ? settings->words[0] : "";
    bool only_calls = strcmp(action, "callers") == 0;
    if (strcmp(action, "statement") == 0) {
        return write_statement(settings, error);
    }
    if (settings->word_count > 0 && !only_calls) {
        error_set(error, "expected nothing, callers or statement; see --help");
    } else if (settings->day != NULL) {
        error_set(error, "--day is for statement; to set the rail's clock, use SANDBOX_CLOCK");
    } else if (only_calls && (settings->caller_rate == 0 || settings->incoming_rate > 0 ||
                              settings->memory != NULL)) {
        error_set(error, "callers need --caller-rate, and have no --incoming-rate or --memory");
    } else {
        return client_run(settings, simulate, error);
    }
    return EXIT_USAGE;
}

const struct command simulate_command = {
    .name = "simulate",
    .summary = "play the rail connector, and callers, against a lastro that has no real money",
    .example = "lastro simulate --data ./data --open-wallets 20 --incoming-rate 5 --caller-rate 3\n"
               "  NATS_URL=nats://127.0.0.1:4222 lastro simulate --memory rail.jsonl --seed 7 \\\n"
               "      --reject-percent 5 --duplicate-percent 10 --delay-ms 500\n"
               "  lastro simulate callers --caller-rate 100 --count 1000 --play-money\n"
               "  lastro simulate statement --memory rail.jsonl --day 2027-03-01 > rail.csv",
    .settings_groups = SETTINGS_CLIENT | SETTINGS_SIMULATE | SETTINGS_REPORT,
    .run = run,
};
