/* Moves committed events from the outbox to the log, tells the sinks, prunes the log and measures
 * the backlog. Every instance runs one, on three connections of its own. */
#pragma once

#include "base/settings.h"
#include "events/screen.h"

struct event_relay;

/* `url`, `settings` and the screen's context must outlive it. Nothing runs until
 * event_relay_start(). */
struct event_relay *event_relay_create(const char *url, const struct settings *settings,
                                       struct event_screen screen);

/* Before the start. `wake` runs on the relay's thread whenever the log has grown, here or on
 * another instance, and must only signal. It can run until event_relay_stop() returns. */
void event_relay_subscribe(struct event_relay *relay, void (*wake)(void *context), void *context);

void event_relay_start(struct event_relay *relay);

/* Moves what has been committed so far, and stops. The functions below stay harmless. */
void event_relay_stop(struct event_relay *relay);

/* After the stop. Accepts NULL. */
void event_relay_destroy(struct event_relay *relay);

/* The rest are for any thread. */

/* Has the relay look at the outbox now. */
void event_relay_wake(struct event_relay *relay);

/* The same, after a commit that may have written to the log itself: other instances are told. */
void event_relay_note_appended(struct event_relay *relay);

/* The log's last position when the relay last looked. A sink that has read this far may sleep. */
int64_t event_relay_head(const struct event_relay *relay);

/* For a sink, just before it sends these events. See screen.h. */
bool event_relay_screen(const struct event_relay *relay, struct db *db,
                        struct screening *screenings, uint32_t count);

/* Whether the database answered the latest check. They come each second. */
bool event_relay_has_database(const struct event_relay *relay);
