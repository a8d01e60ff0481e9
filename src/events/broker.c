#include "events/broker.h"

#include <arpa/inet.h>
#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "net/address.h"

enum { SERVERS_MAX = 16, URL_BYTES_MAX = 4096, SUBJECT_BYTES_MAX = 256, TIMEOUT_MS = 3000 };
enum { BUFFER_BYTES = 128 * 1024 };

struct servers {
    char text[URL_BYTES_MAX];
    const char *urls[SERVERS_MAX];
    int count;
    bool secure;
};

bool broker_fail(natsStatus status, const char *what, struct error *error)
{
    natsStatus latest;
    const char *reason = nats_GetLastError(&latest);
    /* It is "(file.c:123): reason". */
    reason = reason != NULL && latest == status ? strstr(reason, "): ") : NULL;
    return error_set(error, "%s: %s", what,
                     reason != NULL ? reason + 3 : natsStatus_GetText(status));
}

static bool is_loopback(const char *host)
{
    struct in_addr old;
    struct in6_addr new;
    return strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &old) == 1 && ntohl(old.s_addr) >> 24 == 127) ||
           (inet_pton(AF_INET6, host, &new) == 1 && IN6_IS_ADDR_LOOPBACK(&new));
}

static bool check_server(const char *url, bool has_credentials, bool *secure, struct error *error)
{
    const char *scheme_end = strstr(url, "://");
    const char *authority = scheme_end != NULL ? scheme_end + 3 : url;
    const char *at = strrchr(authority, '@');
    const char *host = at != NULL ? at + 1 : authority;
    size_t length = strcspn(host, "/");
    const char *bracket = strchr(host, ']');
    char text[URL_BYTES_MAX + 8];
    snprintf(text, sizeof text, "%.*s%s", (int)length, host,
             strchr(bracket != NULL ? bracket : host, ':') != NULL ? "" : ":4222");
    bool tls = strncmp(url, "tls://", 6) == 0;
    *secure = *secure || tls;
    struct address address;
    if ((scheme_end != NULL && !tls && strncmp(url, "nats://", 7) != 0) ||
        !address_parse(text, &address, error) || address.host[0] == '\0') {
        return error_set_usage(error,
                               "NATS_URL must be a list such as nats://HOST:4222,tls://HOST:4222; "
                               "a password with a comma goes in NATS_PASSWORD");
    }
    if (!has_credentials && (at == NULL || at == authority) && !is_loopback(address.host)) {
        return error_set_usage(error,
                               "NATS_URL names a server beyond loopback, so it needs credentials: "
                               "set NATS_USER and NATS_PASSWORD, NATS_TOKEN, NATS_CREDS, or "
                               "NATS_CERT and NATS_KEY");
    }
    return true;
}

static bool read_servers(const struct settings *settings, struct servers *servers,
                         struct error *error)
{
    bool has_credentials = settings->nats_user != NULL || settings->nats_token != NULL ||
                           settings->nats_creds != NULL || settings->nats_cert != NULL;
    servers->count = 0;
    servers->secure = settings->nats_ca != NULL || settings->nats_cert != NULL;
    if (snprintf(servers->text, sizeof servers->text, "%s", settings->nats_url) >= URL_BYTES_MAX) {
        return error_set_usage(error, "NATS_URL passes the limit of %d bytes", URL_BYTES_MAX);
    }
    char *rest = servers->text;
    for (const char *url; (url = strtok_r(rest, ", ", &rest)) != NULL;) {
        if (servers->count == SERVERS_MAX) {
            return error_set_usage(error, "NATS_URL passes the limit of %d servers", SERVERS_MAX);
        }
        if (!check_server(url, has_credentials, &servers->secure, error)) {
            return false;
        }
        servers->urls[servers->count++] = url;
    }
    return servers->count > 0 || error_set_usage(error, "NATS_URL names no server");
}

static bool succeeded(natsStatus status, const char *what, struct error *error)
{
    return status == NATS_OK || broker_fail(status, what, error);
}

static bool set_credentials(natsOptions *options, const struct settings *settings,
                            struct error *error)
{
    if ((settings->nats_user == NULL) != (settings->nats_password == NULL) ||
        (settings->nats_cert == NULL) != (settings->nats_key == NULL)) {
        return error_set_usage(error,
                               "NATS_USER goes with NATS_PASSWORD, and NATS_CERT with NATS_KEY");
    }
    if (settings->nats_creds != NULL && access(settings->nats_creds, R_OK) != 0) {
        return error_set(error, "NATS_CREDS: %s: %s", settings->nats_creds, strerror(errno));
    }
    natsOptions_SetUserInfo(options, settings->nats_user, settings->nats_password);
    natsOptions_SetToken(options, settings->nats_token);
    return (settings->nats_creds == NULL ||
            succeeded(natsOptions_SetUserCredentialsFromFiles(options, settings->nats_creds, NULL),
                      "NATS_CREDS", error)) &&
           (settings->nats_ca == NULL ||
            succeeded(natsOptions_LoadCATrustedCertificates(options, settings->nats_ca), "NATS_CA",
                      error)) &&
           (settings->nats_cert == NULL ||
            succeeded(
                natsOptions_LoadCertificatesChain(options, settings->nats_cert, settings->nats_key),
                "NATS_CERT and NATS_KEY", error));
}

/* Files are read each time, so a new connection picks up renewed ones. */
static natsOptions *make_options(const struct settings *settings, struct error *error)
{
    struct servers servers;
    natsOptions *options = NULL;
    if (!read_servers(settings, &servers, error) ||
        !succeeded(natsOptions_Create(&options), "libnats", error) ||
        !succeeded(natsOptions_SetSecure(options, servers.secure), "TLS for NATS", error) ||
        !set_credentials(options, settings, error)) {
        natsOptions_Destroy(options);
        return NULL;
    }
    natsOptions_SetServers(options, servers.urls, servers.count);
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetIOBufSize(options, BUFFER_BYTES);
    natsOptions_SetTimeout(options, TIMEOUT_MS);
    natsOptions_SetWriteDeadline(options, TIMEOUT_MS);
    natsOptions_SetPingInterval(options, 2 * TIMEOUT_MS);
    return options;
}

bool broker_check(const struct settings *settings, struct error *error)
{
    natsOptions *options = make_options(settings, error);
    natsOptions_Destroy(options);
    return options != NULL;
}

struct metric *broker_denials(const char *role)
{
    char labels[64];
    snprintf(labels, sizeof labels, "role=\"%s\"", role);
    return metrics_counter("lastro_nats_denied_total", "Operations that NATS did not permit.",
                           labels);
}

/* On a thread of libnats's, perhaps after the connection's owner has gone. */
static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *denials)
{
    (void)connection;
    (void)subscription;
    metric_add(denials, status == NATS_NOT_PERMITTED);
}

natsConnection *broker_connect(const struct settings *settings, const char *role,
                               struct error *error)
{
    natsOptions *options = make_options(settings, error);
    natsConnection *connection = NULL;
    if (options != NULL) {
        char name[64];
        snprintf(name, sizeof name, "lastro %s", role);
        natsOptions_SetName(options, name);
        natsOptions_SetErrorHandler(options, on_error, broker_denials(role));
        succeeded(natsConnection_Connect(&connection, options), "cannot connect to NATS", error);
        natsOptions_Destroy(options);
    }
    return connection;
}

static bool overlap(const char *one, const char *other)
{
    while (*one != '\0' && *other != '\0' && *one != '>' && *other != '>') {
        size_t length = strcspn(one, ".");
        size_t other_length = strcspn(other, ".");
        if (*one != '*' && *other != '*' &&
            (length != other_length || memcmp(one, other, length) != 0)) {
            return false;
        }
        one += length + (one[length] == '.');
        other += other_length + (other[other_length] == '.');
    }
    return (*one == '\0') == (*other == '\0');
}

/* A stream with no subjects of its own is fed by other streams. */
static bool check_subjects(const jsStreamConfig *stream, const char **subjects, int count,
                           struct error *error)
{
    for (int i = 0; i < stream->SubjectsLen * count; i++) {
        if (overlap(stream->Subjects[i / count], subjects[i % count])) {
            return true;
        }
    }
    return stream->SubjectsLen == 0 ||
           error_set(error, "the stream %s does not take the subject %s", stream->Name,
                     subjects[0]);
}

bool broker_ensure_stream(natsConnection *connection, const struct settings *settings,
                          const char *name, const char **subjects, int subject_count,
                          struct error *error)
{
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = TIMEOUT_MS;
    jsCtx *context = NULL;
    jsStreamInfo *stream = NULL;
    const char *action = "look up";
    natsStatus status = natsConnection_JetStream(&context, connection, &options);
    status = status != NATS_OK ? status : js_GetStreamInfo(&stream, context, name, NULL, NULL);
    if (status == NATS_NOT_FOUND) {
        jsStreamConfig configuration;
        jsStreamConfig_Init(&configuration);
        configuration.Name = name;
        configuration.Subjects = subjects;
        configuration.SubjectsLen = subject_count;
        configuration.Discard = js_DiscardNew;
        configuration.Replicas = (int64_t)settings->nats_replicas;
        action = "create";
        status = js_AddStream(&stream, context, &configuration, NULL, NULL);
    }
    if (status != NATS_OK) {
        broker_fail(status, name, error);
        error_set(error, "cannot %s the stream %s%s", action, error->message,
                  status == NATS_NO_RESPONDERS ? "; is JetStream enabled for this account?"
                  : status == NATS_TIMEOUT     ? "; it has no leader, or $JS.API is denied"
                                               : "");
    }
    bool found =
        status == NATS_OK && check_subjects(stream->Config, subjects, subject_count, error);
    jsStreamInfo_Destroy(stream);
    jsCtx_Destroy(context);
    return found;
}

bool broker_subject_is_valid(const char *subject)
{
    size_t length = 0;
    while (subject[length] > ' ' && subject[length] <= '~' && !strchr("*>{}", subject[length])) {
        length++;
    }
    return subject[length] == '\0' && length > 0 && length <= SUBJECT_BYTES_MAX &&
           subject[0] != '.' && subject[length - 1] != '.' && strstr(subject, "..") == NULL;
}

bool broker_name_is_valid(const char *name)
{
    return name != NULL && broker_subject_is_valid(name) && strpbrk(name, "./\\") == NULL;
}

void broker_finish(void)
{
    nats_CloseAndWait(TIMEOUT_MS);
}
