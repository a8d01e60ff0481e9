/* Connections to NATS, made the same way by the JetStream sink and the inbox. */
#pragma once

#include <nats/nats.h>

#include "base/metrics.h"
#include "base/settings.h"

/* At start-up, when NATS_URL is set. Refuses a malformed URL, files that cannot be read, and a
 * server beyond loopback without credentials. No error here or below quotes a secret. */
bool broker_check(const struct settings *settings, struct error *error);

/* Blocks for a few seconds at most. The connection buffers nothing for later and never reconnects:
 * once natsConnection_IsClosed(), destroy it and make another. NULL on failure. */
natsConnection *broker_connect(const struct settings *settings, const char *role,
                               struct error *error);

/* Counts what the server's permissions have denied to the connections of a role. */
struct metric *broker_denials(const char *role);

/* Finds the stream, or creates it on disk with these subjects and no limits. One that takes
 * none of them is an error. */
bool broker_ensure_stream(natsConnection *connection, const struct settings *settings,
                          const char *name, const char **subjects, int subject_count,
                          struct error *error);

/* Whether it is dot-separated tokens with no wildcards or spaces, within 256 bytes. */
bool broker_subject_is_valid(const char *subject);

/* Whether it can name a stream or a consumer. False for NULL. */
bool broker_name_is_valid(const char *name);

/* Sets `error` to `what` and libnats's reason for this thread's latest failure. Always false. */
bool broker_fail(natsStatus status, const char *what, struct error *error);

/* Once, after the last connection has been destroyed: ends libnats's threads. */
void broker_finish(void);
