#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/memory.h"

enum {
    RECORD_BYTES = 16 * 1024,
    OWN_OUTPUT_BYTES_MAX = 256 * 1024, /* Far more than any handshake. */
};

struct tls {
    char *cert;
    char *key;
    char *client_ca;
    char *server_name; /* Set on the calling side alone. Empty for an address. */
    SSL_CTX *context;
    BIO_METHOD *transport;
};

struct tls_session {
    SSL *ssl;
    const uint8_t *input;
    size_t input_size;
    struct buffer output;
    bool failed;
};

/* The first error in OpenSSL's queue is the cause; the rest are its consequences. */
static const char *take_reason(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason != NULL ? reason : "unknown error";
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *context)
{
    (void)ssl;
    (void)context;
    static const unsigned char ours[] = "\x02h2\x08http/1.1\x08http/1.0";
    int found = SSL_select_next_proto((unsigned char **)chosen, chosen_size, ours, sizeof ours - 1,
                                      offered, offered_size);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* Without this, an encrypted key would stop the loop at a prompt on the terminal. */
static int refuse_passphrase(char *passphrase, int size, int writing, void *asked)
{
    (void)passphrase;
    (void)size;
    (void)writing;
    *(bool *)asked = true;
    return -1;
}

static bool read_files(const struct tls *tls, SSL_CTX *context, struct error *error)
{
    if (SSL_CTX_use_certificate_chain_file(context, tls->cert) != 1) {
        return error_set(error, "cannot read a PEM certificate from TLS_CERT %s: %s", tls->cert,
                         take_reason());
    }
    bool encrypted = false;
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
    bool usable = SSL_CTX_use_PrivateKey_file(context, tls->key, SSL_FILETYPE_PEM) == 1 &&
                  SSL_CTX_check_private_key(context) == 1;
    SSL_CTX_set_default_passwd_cb(context, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    if (!usable) {
        const char *reason = take_reason();
        return error_set(error, "cannot use TLS_KEY %s as the PEM private key of TLS_CERT: %s",
                         tls->key, encrypted ? "it is encrypted with a passphrase" : reason);
    }
    if (tls->client_ca != NULL) {
        if (SSL_CTX_load_verify_file(context, tls->client_ca) != 1) {
            return error_set(error, "cannot read PEM certificates from TLS_CLIENT_CA %s: %s",
                             tls->client_ca, take_reason());
        }
        SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(tls->client_ca));
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    }
    return true;
}

bool tls_reload(struct tls *tls, struct error *error)
{
    /* Each context has its own ticket keys, so no session is resumed across a change of trust. */
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    ASSERT(context != NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"lastro", 6);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    if (!read_files(tls, context, error)) {
        SSL_CTX_free(context);
        return false;
    }
    SSL_CTX_free(tls->context); /* Open sessions hold their own references. */
    tls->context = context;
    return true;
}

static int transport_read(BIO *bio, char *bytes, size_t capacity, size_t *size)
{
    struct tls_session *session = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *size = capacity < session->input_size ? capacity : session->input_size;
    if (*size == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, session->input, *size);
    session->input += *size;
    session->input_size -= *size;
    return 1;
}

static int transport_write(BIO *bio, const char *bytes, size_t size, size_t *written)
{
    struct tls_session *session = BIO_get_data(bio);
    buffer_append(&session->output, bytes, size);
    *written = size;
    return 1;
}

static long transport_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static struct tls *create(void)
{
    struct tls *tls = memory_allocate_zeroed(1, sizeof *tls);
    tls->transport = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "connection");
    ASSERT(tls->transport != NULL);
    BIO_meth_set_read_ex(tls->transport, transport_read);
    BIO_meth_set_write_ex(tls->transport, transport_write);
    BIO_meth_set_ctrl(tls->transport, transport_control);
    return tls;
}

struct tls *tls_load(const char *cert, const char *key, const char *client_ca, struct error *error)
{
    struct tls *tls = create();
    tls->cert = memory_copy_text(cert);
    tls->key = memory_copy_text(key);
    tls->client_ca = client_ca != NULL ? memory_copy_text(client_ca) : NULL;
    if (!tls_reload(tls, error)) {
        tls_destroy(tls);
        return NULL;
    }
    return tls;
}

static bool read_client_files(const struct tls_client_options *options, SSL_CTX *context,
                              struct error *error)
{
    if (options->ca == NULL) {
        SSL_CTX_set_default_verify_paths(context);
    } else if (SSL_CTX_load_verify_file(context, options->ca) != 1) {
        return error_set(error, "cannot read PEM certificates from %s: %s", options->ca,
                         take_reason());
    }
    if (options->cert != NULL &&
        (SSL_CTX_use_certificate_chain_file(context, options->cert) != 1 ||
         SSL_CTX_use_PrivateKey_file(context, options->key, SSL_FILETYPE_PEM) != 1)) {
        return error_set(error, "cannot use %s and %s as a PEM certificate and its key: %s",
                         options->cert, options->key, take_reason());
    }
    return true;
}

struct tls *tls_load_client(const struct tls_client_options *options, struct error *error)
{
    struct tls *tls = create();
    tls->context = SSL_CTX_new(TLS_client_method());
    ASSERT(tls->context != NULL);
    SSL_CTX_set_min_proto_version(tls->context, TLS1_2_VERSION);
    SSL_CTX_set_mode(tls->context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(tls->context);
    bool is_address = X509_VERIFY_PARAM_set1_ip_asc(expected, options->host) == 1;
    ASSERT(is_address || X509_VERIFY_PARAM_set1_host(expected, options->host, 0) == 1);
    tls->server_name = memory_copy_text(is_address ? "" : options->host);

    char protocols[16];
    int size = snprintf(protocols, sizeof protocols, "%c%s", (int)strlen(options->protocol),
                        options->protocol);
    SSL_CTX_set_alpn_protos(tls->context, (const unsigned char *)protocols, (unsigned)size);
    if (!read_client_files(options, tls->context, error)) {
        tls_destroy(tls);
        return NULL;
    }
    return tls;
}

void tls_destroy(struct tls *tls)
{
    if (tls != NULL) {
        SSL_CTX_free(tls->context);
        BIO_meth_free(tls->transport);
        free(tls->cert);
        free(tls->key);
        free(tls->client_ca);
        free(tls->server_name);
        free(tls);
    }
}

struct tls_session *tls_session_create(struct tls *tls)
{
    struct tls_session *session = memory_allocate_zeroed(1, sizeof *session);
    session->ssl = SSL_new(tls->context);
    BIO *bio = BIO_new(tls->transport);
    ASSERT(session->ssl != NULL && bio != NULL);
    BIO_set_data(bio, session);
    BIO_set_init(bio, 1);
    SSL_set_bio(session->ssl, bio, bio);
    if (tls->server_name == NULL) {
        SSL_set_accept_state(session->ssl);
    } else {
        if (tls->server_name[0] != '\0') {
            SSL_set_tlsext_host_name(session->ssl, tls->server_name);
        }
        SSL_connect(session->ssl); /* Puts the greeting in the output. */
    }
    return session;
}

void tls_session_destroy(struct tls_session *session)
{
    if (session != NULL) {
        SSL_free(session->ssl);
        buffer_release(&session->output);
        free(session);
    }
}

enum tls_progress tls_session_decrypt(struct tls_session *session, const uint8_t *bytes,
                                      size_t size, struct buffer *plain_text, struct error *error)
{
    session->input = bytes;
    session->input_size = size;
    size_t read = 0;
    while (SSL_read_ex(session->ssl, buffer_reserve(plain_text, RECORD_BYTES), RECORD_BYTES,
                       &read) == 1) {
        plain_text->size += read;
    }
    session->input_size = 0;
    int status = SSL_get_error(session->ssl, 0);
    if (status == SSL_ERROR_ZERO_RETURN) {
        return TLS_ENDED;
    }
    if (status == SSL_ERROR_WANT_READ && session->output.size <= OWN_OUTPUT_BYTES_MAX) {
        return TLS_OPEN;
    }
    session->failed = true;
    error_set(error, "%s", take_reason());
    return TLS_FAILED;
}

bool tls_session_is_established(const struct tls_session *session)
{
    return !session->failed && SSL_is_init_finished(session->ssl);
}

bool tls_session_has_output(const struct tls_session *session)
{
    return session->output.size > 0;
}

void tls_session_encrypt(struct tls_session *session, const struct buffer *plain_text, bool last,
                         struct buffer *wire)
{
    if (tls_session_is_established(session)) {
        size_t written = 0;
        if (plain_text->size > 0 &&
            SSL_write_ex(session->ssl, plain_text->data, plain_text->size, &written) != 1) {
            session->failed = true;
            ERR_clear_error();
        } else if (last && (SSL_get_shutdown(session->ssl) & SSL_SENT_SHUTDOWN) == 0) {
            SSL_shutdown(session->ssl);
            ERR_clear_error();
        }
    }
    *wire = session->output;
    session->output = (struct buffer){0};
}
