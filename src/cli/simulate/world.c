#include "cli/simulate/world.h"

#include <sodium.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "brazil/identity.h"
#include "money/ids.h"

enum { WALLETS_MAX = 20000, BACKLOG_MAX = 1024, LISTING_INTERVAL_MS = 5000 };

static const char *const first_names[] = {"Ana",  "Bruno", "Cecília", "Davi",
                                          "Iara", "João",  "Luíza"};
static const char *const trades[] = {"Padaria", "Oficina", "Livraria", "Farmácia", "Quitanda"};

bool world_init(struct world *world, const struct settings *settings, struct error *error)
{
    *world = (struct world){settings, .wallets = json_array(), .counts = json_object()};
    randombytes_buf(&world->unique, sizeof world->unique);
    uint64_t start_ns = 0;
    if (settings->sandbox_clock == NULL) {
        return true;
    }
    if (!instant_parse(settings->sandbox_clock, &start_ns)) {
        return error_set(error, "SANDBOX_CLOCK must be an instant such as 2027-03-01T12:00:00Z");
    }
    world->clock_offset_ns = (int64_t)(start_ns - clock_wall_ns());
    return true;
}

void world_release(struct world *world)
{
    json_decref(world->wallets);
    json_decref(world->listed);
    json_decref(world->counts);
}

uint64_t world_now_ns(const struct world *world)
{
    return clock_wall_ns() + (uint64_t)world->clock_offset_ns;
}

void world_catch_up(struct world *world, uint64_t wall_ns)
{
    uint64_t now_ns = world_now_ns(world);
    world->clock_offset_ns += wall_ns > now_ns ? (int64_t)(wall_ns - now_ns) : 0;
}

uint64_t world_unique(struct world *world)
{
    return world->unique++;
}

void world_count(struct world *world, const char *what)
{
    json_int_t count = client_number(world->counts, what);
    json_object_set_new(world->counts, what, json_integer(count + 1));
}

struct random world_dice(const struct world *world, const char *name)
{
    return (struct random){world->settings->seed ^ (uint64_t)id_hash("dice", name)};
}

/* Names say that they are made up. The check digits are whichever two pass. */
static json_t *make_holder(struct random *random)
{
    bool is_company = random_below(random, 4) == 0;
    unsigned root = 10000000 + (unsigned)random_below(random, 90000000);
    char guess[32];
    char tax_id[TAX_ID_BYTES];
    unsigned check = 0;
    do {
        root += check == 100;
        check %= 100;
        snprintf(guess, sizeof guess, "%u%s%02u", root, is_company ? "0001" : "0", check++);
    } while (tax_id_read(guess, tax_id) != NULL);
    const char *name = is_company ? trades[random_below(random, COUNT_OF(trades))]
                                  : first_names[random_below(random, COUNT_OF(first_names))];
    return json_pack("{s:o, s:s}", "name", json_sprintf("%s de Teste %u", name, root % 1000),
                     "tax_id", tax_id);
}

json_t *world_stranger(struct random *random)
{
    json_t *stranger = make_holder(random);
    unsigned branch = 1 + (unsigned)random_below(random, 9999);
    unsigned number = 1000000 + (unsigned)random_below(random, 9000000);
    json_object_update_new(stranger, json_pack("{s:s, s:o, s:o, s:s}", "ispb", WORLD_ISPB, "branch",
                                               json_sprintf("%04u", branch), "number",
                                               json_sprintf("%u", number), "account_type", "CACC"));
    return stranger;
}

json_t *world_amount(struct random *random, int64_t most_centavos)
{
    int64_t units = 0;
    char text[AMOUNT_TEXT_BYTES];
    amount_from_centavos(
        (struct centavos){1 + (int64_t)random_below(random, (uint64_t)most_centavos)}, &units);
    amount_format(units, text);
    return json_string(text);
}

static void note_opening(void *context, uint64_t tag, long status, const json_t *answer)
{
    (void)tag;
    (void)answer;
    struct world *world = context;
    world_count(world, status == 201 ? "wallets_opened" : "wallets_refused");
}

void world_open_wallets(struct world *world)
{
    for (uint64_t i = 0; i < world->settings->open_wallets; i++) {
        struct parcel parcel = {"POST", "/v1/wallets", .done = note_opening, .context = world};
        snprintf(parcel.idempotency_key, sizeof parcel.idempotency_key, "simulated-wallet-%llu",
                 (unsigned long long)i);
        json_t *body = json_pack("{s:o}", "holder", make_holder(&(struct random){.state = i}));
        courier_send(world->courier, &parcel, body);
        json_decref(body);
    }
}

static void take_page(void *context, uint64_t tag, long status, const json_t *answer);

static void ask_for_page(struct world *world, const char *after)
{
    struct parcel parcel = {"GET", .done = take_page, .context = world};
    snprintf(parcel.target, sizeof parcel.target, "/v1/wallets?state=active&limit=1000%s%s",
             after[0] != '\0' ? "&after=" : "", after);
    courier_send(world->courier, &parcel, NULL);
}

static void take_page(void *context, uint64_t tag, long status, const json_t *answer)
{
    (void)tag;
    (void)status;
    struct world *world = context;
    json_array_extend(world->listed, json_object_get(answer, "wallets"));
    if (text_of(answer, "next")[0] != '\0' && json_array_size(world->listed) < WALLETS_MAX) {
        ask_for_page(world, text_of(answer, "next"));
        return;
    }
    if (json_array_size(world->listed) == 0 && world->next_listing_ns == 0) {
        LOG(LOG_WARNING, "simulator_waits_for_a_wallet", LOG_TEXT("remedy", "add --open-wallets"));
    }
    json_decref(world->wallets);
    world->wallets = world->listed;
    world->listed = NULL;
    uint64_t wait_ms = json_array_size(world->wallets) > 0 ? LISTING_INTERVAL_MS : 200;
    world->next_listing_ns = clock_monotonic_ns() + wait_ms * NS_PER_MS;
}

void world_refresh(struct world *world)
{
    json_int_t answered = client_number(world->counts, "wallets_opened") +
                          client_number(world->counts, "wallets_refused");
    if (world->listed == NULL && clock_monotonic_ns() >= world->next_listing_ns &&
        (uint64_t)answered == world->settings->open_wallets) {
        world->listed = json_array();
        ask_for_page(world, "");
    }
}

static void perform_one(const struct world *world, struct random *random, const struct deed *deeds,
                        size_t deed_count, void *context)
{
    uint64_t total = 0;
    for (size_t i = 0; i < deed_count; i++) {
        total += deeds[i].weight;
    }
    ASSERT(total > 0);
    const struct deed *deed = deeds;
    for (uint64_t left = random_below(random, total); left >= deed->weight; deed++) {
        left -= deed->weight;
    }
    const json_t *wallet =
        json_array_get(world->wallets, random_below(random, json_array_size(world->wallets)));
    if (!deed->perform(context, wallet)) {
        deeds->perform(context, wallet);
    }
}

void world_perform(struct world *world, struct pace *pace, struct random *random,
                   const struct deed *deeds, size_t deed_count, void *context)
{
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t count = world->settings->count;
    while (pace->per_s > 0 && (count == 0 || pace->made < count) && pace->counted_ns <= now_ns) {
        if (pace->counted_ns == 0 || json_array_size(world->wallets) == 0 ||
            courier_backlog(world->courier) >= BACKLOG_MAX) {
            pace->counted_ns = now_ns;
            return;
        }
        pace->counted_ns += NS_PER_S / pace->per_s;
        pace->made++;
        perform_one(world, random, deeds, deed_count, context);
    }
}
