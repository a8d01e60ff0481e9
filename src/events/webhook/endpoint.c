#include "events/webhook/endpoint.h"

#include <sql.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "events/backoff.h"

enum {
    FETCH_MAX = 1024,
    FETCH_PER_KEY_MAX = 32,
    FETCH_RETRIES_MAX = 128,
    TURNS_MAX = 256,
    /* The queue is topped up while it is below both. */
    LOW_COUNT = 512,
    LOW_BYTES = 1 << 20,
    LOG_BATCH_MAX = 8192,
    DELAY_MS_MAX = 6 * 3600 * 1000,
    PAUSE_MS = 1000,
    ATTEMPTS_COLUMN = 6,
    STATUS_GONE = 410,
    STATUS_TOO_MANY_REQUESTS = 429,
};

#define SAVE_NS (200 * NS_PER_MS)
#define GATHER_NS (2 * NS_PER_MS)
#define LINGER_NS NS_PER_S
#define WARN_NS (10 * NS_PER_S)

static void lower(uint64_t *time_ns, uint64_t limit_ns)
{
    *time_ns = limit_ns < *time_ns ? limit_ns : *time_ns;
}

static void look_soon(struct webhook_endpoint *endpoint)
{
    lower(&endpoint->look_ns, clock_monotonic_ns() + GATHER_NS);
}

static void store(struct webhook_endpoint *endpoint, struct webhook_delivery *delivery)
{
    delivery->line->has_rows = true;
    if (list_is_linked(&delivery->unstored)) {
        list_remove(&delivery->unstored);
        webhook_journal_add_waiting(&endpoint->journal, &delivery->event);
    }
}

/* Leaves all of the line but its first to the database. */
static void shorten(struct webhook_endpoint *endpoint, struct webhook_line *line)
{
    for (struct webhook_delivery *last;
         (last = webhook_line_last(line)) != webhook_line_first(line);) {
        store(endpoint, last);
        webhook_queue_remove(last);
    }
}

static void retry_later(struct webhook_endpoint *endpoint, struct webhook_delivery *delivery,
                        uint64_t delay_ms)
{
    shorten(endpoint, delivery->line);
    store(endpoint, delivery);
    webhook_journal_add_retry(&endpoint->journal, &delivery->event, delivery->attempts, delay_ms);
    webhook_queue_remove(delivery);
    look_soon(endpoint);
}

/* It was delivered or dropped, or has become a dead letter. */
static void finish(struct webhook_endpoint *endpoint, struct webhook_delivery *delivery)
{
    struct webhook_line *line = delivery->line;
    bool has_rows = line->has_rows;
    if (!list_is_linked(&delivery->unstored)) {
        db_array_add_integer(&endpoint->journal.waiting.done, delivery->event.position);
    }
    if (webhook_queue_remove(delivery)) {
        line->is_retry = false;
        list_push_back(&endpoint->queue.ready, &line->turn);
    } else if (has_rows) {
        look_soon(endpoint);
    }
}

static void give_up(struct webhook_endpoint *endpoint, struct webhook_delivery *delivery,
                    const struct webhook_result *result)
{
    char answered[64];
    snprintf(answered, sizeof answered, "the endpoint answered %ld", result->status);
    dead_letters_add_exhausted(&endpoint->journal.letters, WEBHOOK_SOURCE, endpoint->id,
                               &delivery->event, result->status != 0 ? answered : result->error,
                               delivery->attempts);
    finish(endpoint, delivery);
}

/* Only what speaks for the whole endpoint pauses it: any other failure may be one key's. */
static void pause_if_asked(struct webhook_endpoint *endpoint, const struct webhook_result *result)
{
    if (result->unreachable || result->status == STATUS_TOO_MANY_REQUESTS) {
        uint64_t pause_ms = endpoint->common->settings->webhook_retry_ms;
        pause_ms = pause_ms < PAUSE_MS ? pause_ms : PAUSE_MS;
        pause_ms = result->retry_after_ms > pause_ms ? result->retry_after_ms : pause_ms;
        uint64_t until_ns = clock_monotonic_ns() + pause_ms * NS_PER_MS;
        endpoint->paused_until_ns =
            until_ns > endpoint->paused_until_ns ? until_ns : endpoint->paused_until_ns;
    }
}

static void fail(struct webhook_endpoint *endpoint, struct webhook_delivery *delivery,
                 const struct webhook_result *result)
{
    const struct settings *settings = endpoint->common->settings;
    if (endpoint->warned_ns == 0 || clock_monotonic_ns() - endpoint->warned_ns >= WARN_NS) {
        endpoint->warned_ns = clock_monotonic_ns();
        LOG(LOG_WARNING, "webhook_failed", LOG_TEXT("webhook", endpoint->id),
            LOG_NUMBER("status", result->status), LOG_TEXT("cause", result->error),
            LOG_NUMBER("attempts", delivery->attempts));
    }
    pause_if_asked(endpoint, result);
    if (result->status == STATUS_GONE) {
        endpoint->is_gone = true;
        retry_later(endpoint, delivery, 0);
    } else if (delivery->attempts >= (int64_t)settings->webhook_attempts) {
        give_up(endpoint, delivery, result);
    } else {
        uint64_t delay_ms =
            backoff_delay_ms(settings->webhook_retry_ms, DELAY_MS_MAX, delivery->attempts);
        retry_later(endpoint, delivery,
                    result->retry_after_ms > delay_ms ? result->retry_after_ms : delay_ms);
    }
}

static void leave_window(struct webhook_endpoint *endpoint, const struct webhook_line *line)
{
    endpoint->in_flight--;
    endpoint->retries_in_flight -= line->is_retry;
}

static void on_result(void *context, const struct webhook_result *result)
{
    struct webhook_line *line = context;
    struct webhook_endpoint *endpoint = CONTAINER_OF(line->queue, struct webhook_endpoint, queue);
    struct webhook_delivery *delivery = webhook_line_first(line);
    line->transfer = NULL;
    leave_window(endpoint, line);
    delivery->attempts++;
    webhook_journal_add_attempt(&endpoint->journal, &delivery->event, delivery->attempts, result);
    metric_observe(endpoint->common->durations, result->duration_ns);
    metric_add(result->error == NULL ? endpoint->common->delivered : endpoint->common->failed, 1);
    if (result->error == NULL) {
        finish(endpoint, delivery);
    } else {
        fail(endpoint, delivery, result);
    }
}

/* Gives the next lines their places in the window. Retries take at most half of it, so keys that
 * hang leave room for those that work. */
static uint32_t take_turns(struct webhook_endpoint *endpoint,
                           struct webhook_line *lines[static TURNS_MAX])
{
    struct webhook_queue *queue = &endpoint->queue;
    uint64_t window = endpoint->common->settings->webhook_window;
    uint32_t count = 0;
    for (; count < TURNS_MAX && endpoint->in_flight < window; count++) {
        bool retries =
            !list_is_empty(&queue->retries) && 2 * (uint64_t)endpoint->retries_in_flight < window;
        struct list *turn = list_pop_front(retries ? &queue->retries : &queue->ready);
        if (turn == NULL) {
            break;
        }
        lines[count] = CONTAINER_OF(turn, struct webhook_line, turn);
        endpoint->in_flight++;
        endpoint->retries_in_flight += lines[count]->is_retry;
    }
    return count;
}

static void act_on(struct webhook_endpoint *endpoint, struct webhook_line *line,
                   enum screen_verdict verdict)
{
    struct webhook_delivery *delivery = webhook_line_first(line);
    if (verdict == SCREEN_SEND) {
        line->transfer = webhook_sender_post(endpoint->common->sender, &endpoint->destination,
                                             &delivery->event, on_result, line);
        return;
    }
    leave_window(endpoint, line);
    if (verdict == SCREEN_DROP) {
        finish(endpoint, delivery);
    } else {
        retry_later(endpoint, delivery, SCREEN_WAIT_MS);
    }
}

/* Events are screened here and not as they are read, since they may lie long in the queue. */
static bool fill_window(struct webhook_endpoint *endpoint, struct db *db)
{
    struct webhook_line *lines[TURNS_MAX];
    struct screening screenings[TURNS_MAX];
    for (uint32_t count; (count = take_turns(endpoint, lines)) > 0;) {
        for (uint32_t i = 0; i < count; i++) {
            screenings[i] = (struct screening){.event = &webhook_line_first(lines[i])->event};
        }
        if (!event_relay_screen(endpoint->common->relay, db, screenings, count)) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            act_on(endpoint, lines[i], screenings[i].verdict);
        }
    }
    return true;
}

static struct webhook_delivery *oldest_unstored(const struct webhook_endpoint *endpoint)
{
    const struct list *unstored = &endpoint->queue.unstored;
    return list_is_empty(unstored)
               ? NULL
               : CONTAINER_OF(unstored->next, struct webhook_delivery, unstored);
}

/* What holds the cursor back would have all after it sent again if this instance died. */
static void store_older_than(struct webhook_endpoint *endpoint, uint64_t time_ns)
{
    for (struct webhook_delivery *oldest;
         (oldest = oldest_unstored(endpoint)) != NULL && oldest->added_ns < time_ns;) {
        store(endpoint, oldest);
    }
}

static int64_t find_cursor(const struct webhook_endpoint *endpoint)
{
    const struct webhook_delivery *oldest = oldest_unstored(endpoint);
    return oldest != NULL ? oldest->event.position - 1 : endpoint->read_position;
}

static bool has_unsaved(const struct webhook_endpoint *endpoint)
{
    return endpoint->journal.log.positions.count > 0 ||
           webhook_journal_changes_waiting(&endpoint->journal) ||
           find_cursor(endpoint) != endpoint->saved_position;
}

static bool save(struct webhook_endpoint *endpoint, struct db *db)
{
    struct webhook_common *common = endpoint->common;
    struct db_rows kept;
    struct db_rows disabled = {0};
    endpoint->saved_position = find_cursor(endpoint);
    struct db_transaction *transaction = db_begin(db);
    lease_check(transaction, &common->lease);
    webhook_journal_write(&endpoint->journal, transaction, common->relay, endpoint->number);
    DB_QUEUE(transaction, &kept, "SELECT lastro.webhook_advance($1, $2, $3)",
             DB_INTEGER(endpoint->number), DB_INTEGER(endpoint->replays),
             DB_INTEGER(endpoint->saved_position));
    if (endpoint->is_gone) {
        DB_QUEUE(transaction, &disabled, sql_events_webhook_gone, DB_INTEGER(endpoint->number),
                 DB_TEXT(endpoint->destination.url));
    }
    bool committed = db_commit(transaction);
    if (committed && disabled.count > 0) {
        LOG(LOG_ERROR, "webhook_disabled", LOG_TEXT("webhook", endpoint->id),
            LOG_TEXT("cause", "the endpoint answered 410"));
        event_relay_wake(common->relay);
    }
    webhook_journal_release(&endpoint->journal);
    endpoint->saved_ns = clock_monotonic_ns();
    return committed && db_boolean(&kept, 0, 0);
}

static void queue_due(struct db_transaction *transaction, struct db_rows *rows,
                      const struct webhook_endpoint *endpoint, struct db_array *busy, bool retries)
{
    DB_QUEUE(transaction, rows, "SELECT * FROM lastro.webhook_due($1, $2, $3, $4, $5, $6)",
             DB_INTEGER(endpoint->number), DB_BOOLEAN(retries), DB_TEXTS(busy),
             DB_INTEGER(endpoint->read_position), DB_INTEGER(retries ? 1 : FETCH_PER_KEY_MAX),
             DB_INTEGER(retries ? FETCH_RETRIES_MAX : FETCH_MAX));
}

static bool fetch_waiting(struct webhook_endpoint *endpoint, struct db *db)
{
    struct webhook_queue *queue = &endpoint->queue;
    struct db_array busy = {0};
    for (struct list *link = queue->lines.next; link != &queue->lines; link = link->next) {
        db_array_add_text(&busy, CONTAINER_OF(link, struct webhook_line, link)->key);
    }
    struct db_rows due[2] = {0};
    struct db_rows next;
    struct db_transaction *transaction = db_begin(db);
    queue_due(transaction, &due[0], endpoint, &busy, false);
    if (list_is_empty(&queue->retries)) {
        queue_due(transaction, &due[1], endpoint, &busy, true);
    }
    DB_QUEUE(transaction, &next, sql_events_webhook_next, DB_INTEGER(endpoint->number));
    db_array_release(&busy);
    if (!db_commit(transaction)) {
        return false;
    }
    endpoint->look_ns = db_is_null(&next, 0, 0)
                            ? CLOCK_NEVER
                            : clock_monotonic_ns() + (uint64_t)db_integer(&next, 0, 0) * NS_PER_MS;
    for (size_t i = 0; i < COUNT_OF(due); i++) {
        for (uint32_t row = 0; row < due[i].count; row++) {
            struct event event = event_log_row(&due[i], row);
            webhook_queue_add(queue, &event, db_integer(&due[i], row, ATTEMPTS_COLUMN), true);
        }
    }
    if (due[0].count > 0) {
        look_soon(endpoint);
    }
    return true;
}

static bool fetch_new(struct webhook_endpoint *endpoint, struct db *db)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT * FROM lastro.webhook_read($1, $2, $3)",
                 DB_INTEGER(endpoint->number), DB_INTEGER(endpoint->read_position),
                 DB_INTEGER(FETCH_MAX))) {
        return false;
    }
    for (uint32_t row = 0; row < rows.count; row++) {
        struct event event = event_log_row(&rows, row);
        endpoint->read_position = event.position;
        if (event.payload != NULL) {
            webhook_queue_add(&endpoint->queue, &event, 0, false);
        } else if (event.key != NULL) {
            webhook_journal_add_waiting(&endpoint->journal, &event);
            look_soon(endpoint);
        }
    }
    /* With none, the relay's head is that of a database which has since been restored. */
    return rows.count > 0;
}

static bool is_behind(const struct webhook_endpoint *endpoint)
{
    return endpoint->read_position < event_relay_head(endpoint->common->relay);
}

static bool has_room(const struct webhook_endpoint *endpoint)
{
    return endpoint->queue.count < LOW_COUNT && endpoint->queue.payload_bytes < LOW_BYTES;
}

static bool wants_more(const struct webhook_endpoint *endpoint)
{
    return has_room(endpoint) || (list_is_empty(&endpoint->queue.ready) &&
                                  endpoint->in_flight < endpoint->common->settings->webhook_window);
}

static bool fetch(struct webhook_endpoint *endpoint, struct db *db, uint64_t now_ns)
{
    bool looks = now_ns >= endpoint->look_ns;
    if (!wants_more(endpoint) || (!looks && !is_behind(endpoint))) {
        return true;
    }
    /* A few long lines fill the queue while the window stands idle. */
    if (!has_room(endpoint)) {
        const struct list *lines = &endpoint->queue.lines;
        for (struct list *link = lines->next; link != lines; link = link->next) {
            shorten(endpoint, CONTAINER_OF(link, struct webhook_line, link));
        }
    }
    return (!webhook_journal_changes_waiting(&endpoint->journal) || save(endpoint, db)) &&
           (!looks || fetch_waiting(endpoint, db)) &&
           (!is_behind(endpoint) || fetch_new(endpoint, db));
}

bool webhook_endpoint_step(struct webhook_endpoint *endpoint, struct db *db, uint64_t *next_ns)
{
    if (endpoint->is_gone) {
        webhook_endpoint_settle(endpoint, db);
        return false;
    }
    uint64_t now_ns = clock_monotonic_ns();
    store_older_than(endpoint, now_ns > LINGER_NS ? now_ns - LINGER_NS : 0);
    bool save_is_due = now_ns - endpoint->saved_ns >= SAVE_NS ||
                       endpoint->journal.log.positions.count >= LOG_BATCH_MAX;
    if (save_is_due && has_unsaved(endpoint) && !save(endpoint, db)) {
        return false;
    }
    if (now_ns < endpoint->paused_until_ns) {
        lower(next_ns, endpoint->paused_until_ns);
    } else if (fetch(endpoint, db, now_ns) && fill_window(endpoint, db)) {
        if (wants_more(endpoint)) {
            lower(next_ns, is_behind(endpoint) ? now_ns : endpoint->look_ns);
        }
    } else {
        return false;
    }
    if (has_unsaved(endpoint)) {
        lower(next_ns, endpoint->saved_ns + SAVE_NS);
    }
    return true;
}

void webhook_endpoint_settle(struct webhook_endpoint *endpoint, struct db *db)
{
    store_older_than(endpoint, CLOCK_NEVER);
    if (has_unsaved(endpoint)) {
        save(endpoint, db);
    }
}

struct webhook_endpoint *webhook_endpoint_open(struct webhook_common *common, const char *url,
                                               int64_t position)
{
    struct webhook_endpoint *endpoint = memory_allocate_zeroed(1, sizeof *endpoint);
    endpoint->common = common;
    endpoint->look_ns = CLOCK_NEVER;
    endpoint->read_position = endpoint->saved_position = position;
    endpoint->saved_ns = clock_monotonic_ns();
    webhook_destination_open(&endpoint->destination, url);
    webhook_queue_init(&endpoint->queue);
    return endpoint;
}

void webhook_endpoint_close(struct webhook_endpoint *endpoint)
{
    for (struct list *link; (link = list_pop_front(&endpoint->queue.lines)) != NULL;) {
        struct webhook_line *line = CONTAINER_OF(link, struct webhook_line, link);
        if (line->transfer != NULL) {
            webhook_transfer_cancel(line->transfer);
        }
        while (webhook_queue_remove(webhook_line_first(line))) {
        }
    }
    webhook_journal_release(&endpoint->journal);
    list_remove(&endpoint->link);
    webhook_destination_close(&endpoint->destination);
    free(endpoint);
}
