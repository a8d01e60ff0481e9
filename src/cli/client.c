#include "cli/client.h"

#include <errno.h>
#include <stdlib.h>

#include "base/assert.h"
#include "cli/progress.h"

enum { TIMEOUT_MS = 60000, TOKEN_BYTES_MAX = 2048, ANSWER_BYTES_MAX = 1024 * 1024 * 1024 };

/* U+00C0 to U+017F. */
static bool is_latin_letter(const uint8_t *bytes, size_t size)
{
    return size >= 2 && bytes[0] >= 0xc3 && bytes[0] <= 0xc5 && (bytes[1] & 0xc0) == 0x80;
}

void client_append_printable(struct buffer *out, const void *bytes, size_t size)
{
    const uint8_t *text = bytes;
    for (size_t i = 0; i < size; i++) {
        if (is_latin_letter(text + i, size - i)) {
            buffer_append(out, text + i++, 2);
        } else if (text[i] >= ' ' && text[i] <= '~') {
            buffer_append(out, text + i, 1);
        } else {
            buffer_format(out, "\\x%02x", text[i]);
        }
    }
    *buffer_reserve(out, 1) = '\0';
}

void client_print_member(const json_t *object, const char *name, int width)
{
    const json_t *value = json_object_get(object, name);
    struct buffer text = {0};
    if (json_is_integer(value)) {
        buffer_format(&text, "%lld", json_integer_value(value));
    } else if (json_is_string(value)) {
        client_append_printable(&text, json_string_value(value), json_string_length(value));
    } else {
        buffer_format(&text, "-");
    }
    printf("%-*s", width, (const char *)text.data);
    buffer_release(&text);
}

void client_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
}

void client_append_encoded(struct buffer *target, const char *prefix, const char *text)
{
    if (text != NULL) {
        char *encoded = curl_easy_escape(NULL, text, 0);
        ASSERT(encoded != NULL);
        buffer_format(target, "%s%s", prefix, encoded);
        curl_free(encoded);
    }
}

static bool read_token(const struct settings *settings, char token[static TOKEN_BYTES_MAX + 1],
                       struct error *error)
{
    if (settings->token != NULL) {
        snprintf(token, TOKEN_BYTES_MAX + 1, "%s", settings->token);
        return true;
    }
    if (settings->data == NULL) {
        return error_set(error, "no token: set LASTRO_TOKEN, or give the server's --data DIR");
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/token", settings->data);
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    }
    token[fread(token, 1, TOKEN_BYTES_MAX, file)] = '\0';
    fclose(file);
    return true;
}

static size_t collect(char *bytes, size_t unit, size_t count, void *context)
{
    struct buffer *answer = context;
    buffer_append(answer, bytes, unit * count);
    return answer->size <= ANSWER_BYTES_MAX ? unit * count : 0;
}

static void open_client(struct client *client, const struct settings *settings, const char *token)
{
    if (settings->url != NULL) {
        size_t length = strlen(settings->url);
        buffer_format(&client->base, "%.*s", (int)(length - (settings->url[length - 1] == '/')),
                      settings->url);
    } else {
        const char *address = settings->http_addr != NULL ? settings->http_addr : "";
        buffer_format(&client->base, "http://%s%s", address[0] == ':' ? "127.0.0.1" : "", address);
    }
    char authorization[TOKEN_BYTES_MAX + 32];
    token += strspn(token, " \t\r\n");
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %.*s",
             (int)strcspn(token, "\r\n"), token);
    client->headers = curl_slist_append(NULL, authorization);
    client->headers = curl_slist_append(client->headers, "Content-Type: application/json");
    CURL *handle = client->handle = curl_easy_init();
    ASSERT(handle != NULL);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    /* A proxy in the environment would see the token. */
    curl_easy_setopt(handle, CURLOPT_PROXY, "");
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(handle, CURLOPT_SSLCERT, settings->cert);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, settings->key);
    if (settings->ca != NULL) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, settings->ca);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
}

enum exit_code client_run(const struct settings *settings,
                          enum exit_code (*action)(struct client *client,
                                                   const struct settings *settings,
                                                   struct error *error),
                          struct error *error)
{
    char token[TOKEN_BYTES_MAX + 1] = "";
    if (!read_token(settings, token, error)) {
        return EXIT_USAGE;
    }
    struct client client = {0};
    curl_global_init(CURL_GLOBAL_DEFAULT);
    open_client(&client, settings, token);
    enum exit_code code = action(&client, settings, error);
    curl_easy_cleanup(client.handle);
    curl_slist_free_all(client.headers);
    buffer_release(&client.base);
    curl_global_cleanup();
    return client.is_misused ? EXIT_USAGE : code;
}

static void describe_problem(long status, const json_t *problem, struct error *error)
{
    const char *code = json_text_of(problem, "code");
    const char *detail = json_text_of(problem, "detail");
    if (code == NULL || detail == NULL) {
        error_set(error, "the answer, with status %ld, is not lastro's: check --url", status);
        return;
    }
    struct buffer text = {0};
    error_set(error, "%s (%s)%s", detail, code,
              strcmp(code, "unknown_route") == 0 ? "; is this the HTTP_ADDR of lastro serve?" : "");
    client_append_printable(&text, error->message, strlen(error->message));
    error_set(error, "%s", (const char *)text.data);
    buffer_release(&text);
}

void client_prepare(CURL *handle, const char *method, const struct buffer *url, const char *body,
                    struct buffer *answer)
{
    curl_easy_setopt(handle, CURLOPT_URL, url->data);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, answer);
    if (body != NULL) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body);
    } else {
        curl_easy_setopt(handle, CURLOPT_HTTPGET, 1L);
    }
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method);
}

/* Only lastro's own problem, or a request that never left, shows that nothing was done. */
static bool is_in_doubt(const struct client *client, const json_t *problem)
{
    long sent_bytes = 0;
    curl_easy_getinfo(client->handle, CURLINFO_REQUEST_SIZE, &sent_bytes);
    return sent_bytes > 0 && client->status / 100 != 4 &&
           !json_is_true(json_object_get(problem, "not_sent"));
}

json_t *client_call(struct client *client, const char *method, const char *target, json_t *body,
                    struct error *error)
{
    client->status = 0;
    if (body == NULL && strcmp(method, "GET") != 0) {
        client->is_misused = true;
        error_set(error, "the options must be UTF-8");
        return NULL;
    }
    struct buffer url = {0};
    struct buffer answer = {0};
    buffer_format(&url, "%s%s", (const char *)client->base.data, target);
    char *text = json_dumps(body, JSON_COMPACT);
    client_prepare(client->handle, method, &url, text, &answer);
    CURLcode result = curl_easy_perform(client->handle);
    json_t *value = NULL;
    if (result == CURLE_OK) {
        curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &client->status);
        value = json_loadb((const char *)answer.data, answer.size, 0, NULL);
    }
    if (client->status / 100 != 2 || value == NULL) {
        if (result == CURLE_OK) {
            describe_problem(client->status, value, error);
        } else {
            error_set(error, "no answer from lastro serve: %s; check --url or HTTP_ADDR",
                      curl_easy_strerror(result));
        }
        if (body != NULL && !json_is_true(json_object_get(body, "dry_run")) &&
            is_in_doubt(client, value)) {
            error_set(error, "%s. The outcome is unknown: run the same command again",
                      error->message);
        }
        json_decref(value);
        value = NULL;
    }
    free(text);
    json_decref(body);
    buffer_release(&url);
    buffer_release(&answer);
    return value;
}

json_t *client_gather(struct client *client, const char *target, const char *name,
                      const char *cursor_name, struct error *error)
{
    json_t *all = json_array();
    json_t *page = NULL;
    struct progress progress = {0};
    do {
        progress_show(&progress, name, json_array_size(all), 0);
        struct buffer next = {0};
        buffer_format(&next, "%s", target);
        client_append_encoded(&next, "&after=", json_text_of(page, cursor_name));
        json_decref(page);
        page = client_call(client, "GET", (const char *)next.data, NULL, error);
        buffer_release(&next);
        json_array_extend(all, json_object_get(page, name));
    } while (json_text_of(page, cursor_name) != NULL);
    json_object_set_new(page, name, all);
    return page;
}

enum exit_code client_report(json_t *answer, void (*print)(const json_t *answer))
{
    if (answer == NULL) {
        return EXIT_FAILED;
    }
    print(answer);
    json_decref(answer);
    return EXIT_OK;
}
