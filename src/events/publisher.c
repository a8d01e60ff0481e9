/* Messages go out back to back, each naming the one before it as the stream's expected last
 * message. If one is refused or lost, the server refuses all behind it, so nothing waits a round
 * trip and nothing overtakes.
 *
 * A batch is first tried as one such chain, whose last acknowledgement vouches for all of it. If
 * that shows anything amiss, each key becomes a chain of its own, and every message is answered. */
#include "events/publisher.h"

#include <jansson.h>
#include <sodium.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "events/broker.h"
#include "events/outbox.h"

enum {
    RUN_MAX = 256,  /* Another publisher that cuts into a run has the rest of it sent again. */
    CHAIN_MIN = 32, /* A shorter batch would not repay the extra round trip. */
    SILENCE_MS = 3000,
    LOOK_MS = 5,
    MESSAGE_ID_BYTES = UUID_TEXT_BYTES + U128_TEXT_BYTES,
    INBOX_BYTES = 64,
};

#define NONE UINT32_MAX
#define CHAIN_PAUSE_NS (10 * NS_PER_S)
#define LOG_INTERVAL_NS (10 * NS_PER_S)

struct publisher {
    const struct settings *settings;
    const struct subjects *subjects;
    const char *role;
    natsConnection *connection;
    natsSubscription *replies;
    char inbox[INBOX_BYTES];
    size_t inbox_length;
    uint64_t logged_ns;
    int64_t owned_after;
    uint64_t chain_again_ns; /* What broke a chain is likely to break the next. */
    unsigned char hash_key[crypto_shorthash_KEYBYTES];
    void (*meanwhile)(void *context);
    void *meanwhile_context;
    struct metric *denials, *stored, *failed;

    /* The batch. */
    struct arena arena;
    struct publication *publications;
    uint32_t count;
    uint32_t *next;   /* Of each publication, in its key. */
    uint32_t *fronts; /* Of each key that has something to send. */
    uint32_t key_count;
    uint64_t first_token; /* Replies to earlier rounds have lower ones. */
    uint32_t unanswered;
    uint64_t sequence; /* In the stream, by the latest acknowledgement; 0 for a duplicate. */
    struct error trouble;
};

bool publications_screen(struct publication *publications, uint32_t count,
                         const struct event_relay *relay, struct db *db)
{
    static const enum publication_state states[] = {[SCREEN_SEND] = PUBLICATION_WAITING,
                                                    [SCREEN_DROP] = PUBLICATION_DROPPED,
                                                    [SCREEN_WAIT] = PUBLICATION_HELD};
    struct screening *screenings = memory_allocate((count + 1) * sizeof *screenings);
    uint32_t asked = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (publications[i].state == PUBLICATION_WAITING) {
            screenings[asked++] = (struct screening){.event = &publications[i].event};
        }
    }
    bool screened = event_relay_screen(relay, db, screenings, asked);
    for (uint32_t i = 0, at = 0; i < count; i++) {
        if (publications[i].state == PUBLICATION_WAITING) {
            publications[i].state = states[screenings[at++].verdict];
        }
    }
    free(screenings);
    return screened;
}

struct publisher *publisher_create(const struct settings *settings, const struct subjects *subjects,
                                   const char *role)
{
    static const char name[] = "lastro_jetstream_publishes_total";
    static const char help[] = "Events that JetStream stored, or would not take.";
    struct publisher *publisher = memory_allocate(sizeof *publisher);
    *publisher = (struct publisher){
        .settings = settings,
        .subjects = subjects,
        .role = role,
        .owned_after = INT64_MAX,
        .denials = broker_denials(role),
        .stored = metrics_counter(name, help, "result=\"stored\""),
        .failed = metrics_counter(name, help, "result=\"failed\""),
    };
    randombytes_buf(publisher->hash_key, sizeof publisher->hash_key);
    return publisher;
}

void publisher_own_after(struct publisher *publisher, int64_t position)
{
    publisher->owned_after = position;
}

void publisher_set_meanwhile(struct publisher *publisher, void (*work)(void *context),
                             void *context)
{
    publisher->meanwhile = work;
    publisher->meanwhile_context = context;
}

static void disconnect(struct publisher *publisher)
{
    natsSubscription_Destroy(publisher->replies);
    natsConnection_Destroy(publisher->connection);
    publisher->replies = NULL;
    publisher->connection = NULL;
}

void publisher_destroy(struct publisher *publisher)
{
    disconnect(publisher);
    arena_release(&publisher->arena);
    free(publisher);
}

static bool give_up(struct publisher *publisher)
{
    uint64_t now_ns = clock_monotonic_ns();
    if (publisher->logged_ns == 0 || now_ns - publisher->logged_ns >= LOG_INTERVAL_NS) {
        publisher->logged_ns = now_ns;
        LOG(LOG_ERROR, "jetstream_failed", LOG_TEXT("cause", publisher->trouble.message));
    }
    disconnect(publisher);
    return false;
}

static bool find_stream(struct publisher *publisher)
{
    return broker_ensure_stream(publisher->connection, publisher->settings,
                                publisher->settings->nats_events_stream,
                                (const char **)publisher->subjects->filters,
                                publisher->subjects->filter_count, &publisher->trouble);
}

static bool subscribe(struct publisher *publisher)
{
    natsInbox *inbox = NULL;
    natsStatus status = natsInbox_Create(&inbox);
    if (status == NATS_OK) {
        publisher->inbox_length =
            (size_t)snprintf(publisher->inbox, INBOX_BYTES, "%s.*", inbox) - 1;
        natsInbox_Destroy(inbox);
        status = natsConnection_SubscribeSync(&publisher->replies, publisher->connection,
                                              publisher->inbox);
    }
    return status == NATS_OK || broker_fail(status, "cannot subscribe", &publisher->trouble);
}

bool publisher_connect(struct publisher *publisher)
{
    if (publisher->connection != NULL && !natsConnection_IsClosed(publisher->connection)) {
        return true;
    }
    disconnect(publisher);
    publisher->connection =
        broker_connect(publisher->settings, publisher->role, &publisher->trouble);
    return (publisher->connection != NULL && subscribe(publisher) && find_stream(publisher)) ||
           give_up(publisher);
}

static void group_by_key(struct publisher *publisher)
{
    uint32_t count = publisher->count;
    uint32_t slot_count = 2 * count + 1;
    uint32_t *lasts = arena_allocate(&publisher->arena, slot_count * sizeof *lasts);
    memset(lasts, 0xff, slot_count * sizeof *lasts);
    publisher->next = arena_allocate(&publisher->arena, count * sizeof *publisher->next);
    publisher->fronts = arena_allocate(&publisher->arena, count * sizeof *publisher->fronts);
    publisher->key_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (publisher->publications[i].state != PUBLICATION_WAITING) {
            continue;
        }
        const char *key = publisher->publications[i].event.key;
        uint64_t hash;
        crypto_shorthash((unsigned char *)&hash, (const unsigned char *)key, strlen(key),
                         publisher->hash_key);
        uint32_t slot = (uint32_t)(hash % slot_count);
        while (lasts[slot] != NONE &&
               strcmp(publisher->publications[lasts[slot]].event.key, key) != 0) {
            slot = (slot + 1) % slot_count;
        }
        if (lasts[slot] == NONE) {
            publisher->fronts[publisher->key_count++] = i;
        } else {
            publisher->next[lasts[slot]] = i;
        }
        publisher->next[i] = NONE;
        lasts[slot] = i;
    }
}

/* Percent-encodes what is not printable ASCII. The server finds its own headers by searching for
 * their names, even inside a value, so the dash of "Nats-" is encoded too. */
static natsStatus set_text_header(natsMsg *message, const char *name, const char *text)
{
    char encoded[3 * EVENT_KEY_BYTES_MAX + 1];
    char *end = encoded;
    for (size_t i = 0; text[i] != '\0' && i < EVENT_KEY_BYTES_MAX; i++) {
        unsigned char letter = (unsigned char)text[i];
        if (letter < ' ' || letter > '~' || letter == '%' ||
            (letter == '-' && i >= 4 && memcmp(text + i - 4, "Nats", 4) == 0)) {
            end += sprintf(end, "%%%02X", letter);
        } else {
            *end++ = (char)letter;
        }
    }
    *end = '\0';
    return natsMsgHeader_Set(message, name, encoded);
}

/* `message_id` comes in as that of the message before it in the run, or empty. */
static natsStatus set_headers(natsMsg *message, const struct publication *publication,
                              char message_id[static MESSAGE_ID_BYTES])
{
    natsStatus status = NATS_OK;
    if (message_id[0] != '\0') {
        status = natsMsgHeader_Set(message, "Nats-Expected-Last-Msg-Id", message_id);
    }
    char position[U128_TEXT_BYTES];
    u128_format((u128)publication->event.position, position);
    uuid_to_text(publication->event.id, message_id);
    status = status ? status : natsMsgHeader_Set(message, "Lastro-Id", message_id);
    if (publication->replay != 0) {
        message_id[UUID_TEXT_BYTES - 1] = ':';
        u128_format((u128)publication->replay, message_id + UUID_TEXT_BYTES);
    }
    status = status ? status : natsMsgHeader_Set(message, "Nats-Msg-Id", message_id);
    status = status ? status : natsMsgHeader_Set(message, "Lastro-Position", position);
    status = status ? status : set_text_header(message, "Lastro-Type", publication->event.type);
    return status ? status : set_text_header(message, "Lastro-Key", publication->event.key);
}

/* Asks for an answer if the publication is marked as sent. */
static natsStatus send_one(struct publisher *publisher, uint32_t index, const char *subject,
                           char message_id[static MESSAGE_ID_BYTES])
{
    const struct publication *publication = &publisher->publications[index];
    char reply[INBOX_BYTES + U128_TEXT_BYTES];
    memcpy(reply, publisher->inbox, publisher->inbox_length);
    u128_format(publisher->first_token + index, reply + publisher->inbox_length);
    natsMsg *message = NULL;
    natsStatus status =
        natsMsg_Create(&message, subject, publication->state == PUBLICATION_SENT ? reply : NULL,
                       publication->event.payload, (int)publication->event.payload_size);
    status = status ? status : set_headers(message, publication, message_id);
    status = status ? status : natsConnection_PublishMsg(publisher->connection, message);
    natsMsg_Destroy(message);
    return status;
}

static void fail(struct publication *publication, const char *failure)
{
    publication->state = PUBLICATION_FAILED;
    publication->failure = failure;
}

/* A run keeps to one rule, since another's subjects may belong to another stream. */
static bool send_run(struct publisher *publisher, uint32_t index)
{
    char message_id[MESSAGE_ID_BYTES] = "";
    int run_rule = 0;
    for (uint32_t sent = 0; sent < RUN_MAX && index != NONE; index = publisher->next[index]) {
        struct publication *publication = &publisher->publications[index];
        char subject[SUBJECT_TEXT_BYTES];
        int rule = subjects_choose(publisher->subjects, publication->event.type, subject);
        if (publication->state == PUBLICATION_STORED || (sent++ > 0 && rule != run_rule)) {
            break;
        }
        run_rule = rule;
        publication->state = PUBLICATION_SENT;
        natsStatus status = send_one(publisher, index, subject, message_id);
        if (status == NATS_MAX_PAYLOAD) {
            fail(publication, "the message is larger than the server's max_payload");
            break;
        }
        if (status != NATS_OK) {
            return broker_fail(status, "cannot publish", &publisher->trouble);
        }
        publisher->unanswered++;
    }
    return true;
}

/* An error that is not known to be the event's own is taken for NATS's, which uses no attempts. */
static bool read_refusal(struct publisher *publisher, struct publication *publication,
                         const natsMsg *reply)
{
    json_t *answer =
        json_loadb(natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply), 0, NULL);
    int code = 0;
    const char *reason = "something other than JetStream answered";
    json_unpack(answer, "{s{s?i s?s}}", "error", "err_code", &code, "description", &reason);
    bool working = true;
    publication->state = PUBLICATION_WAITING;
    if (code == JSStreamMessageExceedsMaximumErr ||
        (code == JSStreamStoreFailedErr && strstr(reason, "per subject") != NULL)) {
        size_t size = strlen(reason) + 1;
        fail(publication, memcpy(arena_allocate(&publisher->arena, size), reason, size));
    } else if (code != JSStreamWrongLastMsgIDErr) {
        working = error_set(&publisher->trouble, "cannot publish: %s", reason);
    }
    json_decref(answer);
    return working;
}

static bool read_reply(struct publisher *publisher, const natsMsg *reply)
{
    static const char stored[] = "{\"stream\":";
    uint64_t token = strtoull(natsMsg_GetSubject(reply) + publisher->inbox_length, NULL, 10);
    uint64_t index = token - publisher->first_token;
    if (index >= publisher->count || publisher->publications[index].state != PUBLICATION_SENT) {
        return true;
    }
    publisher->unanswered--;
    const char *text = natsMsg_GetData(reply);
    if (text == NULL || strncmp(text, stored, sizeof stored - 1) != 0 ||
        strstr(text, "\"error\":")) {
        return read_refusal(publisher, &publisher->publications[index], reply);
    }
    const char *sequence = strstr(text, "\"seq\":");
    bool fresh = sequence != NULL && strstr(text, "\"duplicate\":") == NULL;
    publisher->sequence = fresh ? strtoull(strchr(sequence, ':') + 1, NULL, 10) : 0;
    publisher->publications[index].state = PUBLICATION_STORED;
    return true;
}

/* libnats does not say which message was denied or had no stream, only how many. So when all the
 * others have been answered, those are the ones. */
static bool collect_replies(struct publisher *publisher, int64_t denials_before,
                            const char **silence)
{
    /* Left to itself, libnats would wait a millisecond for more to send. */
    natsStatus flushed = natsConnection_FlushTimeout(publisher->connection, SILENCE_MS);
    if (flushed != NATS_OK) {
        return broker_fail(flushed, "cannot publish", &publisher->trouble);
    }
    bool working = true;
    int64_t strays = 0;
    int64_t denied = 0;
    for (int silent_ms = 0; publisher->unanswered > strays + denied && silent_ms < SILENCE_MS;) {
        natsMsg *reply = NULL;
        natsStatus status = natsSubscription_NextMsg(&reply, publisher->replies, LOOK_MS);
        silent_ms = status == NATS_TIMEOUT ? silent_ms + LOOK_MS : 0;
        if (status == NATS_OK) {
            working = read_reply(publisher, reply) && working;
            natsMsg_Destroy(reply);
        } else if (status == NATS_NO_RESPONDERS) {
            strays++;
        } else if (status != NATS_TIMEOUT) {
            return broker_fail(status, "cannot publish", &publisher->trouble);
        }
        denied = metric_value(publisher->denials) - denials_before;
    }
    *silence = denied > 0 && strays > 0 ? "its subject is not permitted, or no stream takes it"
               : denied > 0             ? "this user may not publish to its subject"
               : strays > 0             ? "no stream takes its subject"
                                        : "no stream acknowledged it";
    return working;
}

/* Moves each key's front past what is stored, and drops the keys that are done or have failed. */
static bool advance_keys(struct publisher *publisher, const char *silence)
{
    uint32_t kept = 0;
    bool moved = false;
    for (uint32_t key = 0; key < publisher->key_count; key++) {
        uint32_t front = publisher->fronts[key];
        while (front != NONE && publisher->publications[front].state == PUBLICATION_STORED) {
            front = publisher->next[front];
        }
        moved = moved || front != publisher->fronts[key];
        for (uint32_t i = front; i != NONE; i = publisher->next[i]) {
            struct publication *publication = &publisher->publications[i];
            if (i == front && publication->state == PUBLICATION_SENT && silence != NULL) {
                fail(publication, silence);
            } else if (publication->state == PUBLICATION_SENT ||
                       (i != front && publication->state == PUBLICATION_FAILED)) {
                publication->state = PUBLICATION_WAITING;
            }
        }
        if (front != NONE && publisher->publications[front].state == PUBLICATION_WAITING) {
            publisher->fronts[kept++] = front;
        }
    }
    moved = moved || kept < publisher->key_count;
    publisher->key_count = kept;
    return moved;
}

static bool send_round(struct publisher *publisher)
{
    int64_t denials = metric_value(publisher->denials);
    publisher->unanswered = 0;
    bool working = true;
    for (uint32_t key = 0; working && key < publisher->key_count; key++) {
        working = send_run(publisher, publisher->fronts[key]);
    }
    const char *silence = NULL;
    working = working && collect_replies(publisher, denials, &silence) &&
              (publisher->unanswered == 0 || find_stream(publisher));
    publisher->first_token += publisher->count;
    bool moved = advance_keys(publisher, working ? silence : NULL);
    return working && (moved || error_set(&publisher->trouble, "JetStream takes nothing"));
}

/* Sends publications as links of a chain, and returns the stream's sequence number for the last,
 * if it was newly stored, or else 0. */
static uint64_t extend_chain(struct publisher *publisher, const uint32_t *indexes, uint32_t count,
                             char message_id[static MESSAGE_ID_BYTES])
{
    int64_t denials = metric_value(publisher->denials);
    struct publication *last = &publisher->publications[indexes[count - 1]];
    last->state = PUBLICATION_SENT;
    publisher->unanswered = 1;
    publisher->sequence = 0;
    natsStatus status = NATS_OK;
    for (uint32_t i = 0; i < count && status == NATS_OK; i++) {
        char subject[SUBJECT_TEXT_BYTES];
        subjects_choose(publisher->subjects, publisher->publications[indexes[i]].event.type,
                        subject);
        status = send_one(publisher, indexes[i], subject, message_id);
    }
    if (status == NATS_OK && count > 1 && publisher->meanwhile != NULL) {
        publisher->meanwhile(publisher->meanwhile_context);
    }
    const char *silence;
    if (status == NATS_OK) {
        collect_replies(publisher, denials, &silence);
    }
    publisher->first_token += publisher->count;
    last->state = PUBLICATION_WAITING;
    return publisher->sequence;
}

/* The first message goes alone. Once it is newly stored, nothing that an earlier try left at the
 * end of the stream can pass for a link.
 *
 * Whoever else sends the same events could store a link and let a broken chain go on from there,
 * and the last acknowledgement would then vouch for events that were refused. So only events that
 * nobody else can be sending are chained. An instance that has lost the lease without knowing it
 * may still send one, so each key's events stay together: whatever follows a link is then the next
 * of its key, or the first of another. */
static bool send_as_chain(struct publisher *publisher)
{
    uint32_t *indexes = arena_allocate(&publisher->arena, publisher->count * sizeof *indexes);
    uint32_t count = 0;
    for (uint32_t key = 0; key < publisher->key_count; key++) {
        for (uint32_t i = publisher->fronts[key]; i != NONE; i = publisher->next[i]) {
            indexes[count++] = i;
        }
    }
    if (count < CHAIN_MIN || publisher->publications[0].event.position <= publisher->owned_after ||
        clock_monotonic_ns() < publisher->chain_again_ns) {
        return false;
    }
    char message_id[MESSAGE_ID_BYTES] = "";
    uint64_t first = extend_chain(publisher, indexes, 1, message_id);
    if (first == 0) {
        return false;
    }
    if (extend_chain(publisher, indexes + 1, count - 1, message_id) != first + count - 1) {
        publisher->chain_again_ns = clock_monotonic_ns() + CHAIN_PAUSE_NS;
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        publisher->publications[indexes[i]].state = PUBLICATION_STORED;
    }
    return true;
}

static bool send_by_key(struct publisher *publisher)
{
    bool working = true;
    while (working && publisher->key_count > 0) {
        working = send_round(publisher);
    }
    return working;
}

bool publisher_send(struct publisher *publisher, struct publication *publications, uint32_t count)
{
    if (!publisher_connect(publisher)) {
        return false;
    }
    arena_release(&publisher->arena);
    publisher->publications = publications;
    publisher->count = count;
    group_by_key(publisher);
    bool working = send_as_chain(publisher) || send_by_key(publisher);
    int64_t last = publications[count - 1].event.position;
    if (!working && last > publisher->owned_after) {
        publisher->owned_after = last; /* The old connection's messages may yet arrive. */
    }
    int64_t states[PUBLICATION_SENT + 1] = {0};
    for (uint32_t i = 0; i < count; i++) {
        states[publications[i].state]++;
    }
    metric_add(publisher->stored, states[PUBLICATION_STORED]);
    metric_add(publisher->failed, states[PUBLICATION_FAILED]);
    return working || give_up(publisher);
}
