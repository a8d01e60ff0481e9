/* TLS 1.2 and 1.3 for either side, optionally mutual. A session has no socket: its connection
 * brings the bytes and takes them away. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct tls;

/* Reads the PEM files, and keeps a copy of their paths. With `client_ca`, every caller needs a
 * certificate that one of its authorities signed. NULL, with `error` set, on failure. */
struct tls *tls_load(const char *cert, const char *key, const char *client_ca, struct error *error);

/* Reads the files again, for new connections. On failure the old ones stay in use. */
bool tls_reload(struct tls *tls, struct error *error);

struct tls_client_options {
    const char *host;     /* The name or address that the server's certificate must be for. */
    const char *protocol; /* For ALPN: "h2" or "http/1.1". */
    const char *ca;       /* PEM authorities, or NULL for the system's. */
    const char *cert;     /* With `key`, for mutual TLS; or NULL. */
    const char *key;
};

/* For the calling side, whose sessions speak first. NULL, with `error` set, on failure. */
struct tls *tls_load_client(const struct tls_client_options *options, struct error *error);

/* Accepts NULL. */
void tls_destroy(struct tls *tls);

struct tls_session;

enum tls_progress { TLS_OPEN, TLS_ENDED, TLS_FAILED };

struct tls_session *tls_session_create(struct tls *tls);

/* Accepts NULL. */
void tls_session_destroy(struct tls_session *session);

/* Takes bytes from the peer and appends the plain text that they complete. */
enum tls_progress tls_session_decrypt(struct tls_session *session, const uint8_t *bytes,
                                      size_t size, struct buffer *plain_text, struct error *error);

bool tls_session_is_established(const struct tls_session *session);

/* Whether the session has handshake messages or an alert of its own to send. */
bool tls_session_has_output(const struct tls_session *session);

/* Sets the empty `wire` to the session's own output, the encrypted text and, if `last`, the notice
 * of closure. Text from before the handshake's end, or after a failure, is dropped. */
void tls_session_encrypt(struct tls_session *session, const struct buffer *plain_text, bool last,
                         struct buffer *wire);
