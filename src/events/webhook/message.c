#include "events/webhook/message.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/u128.h"

enum { ANSWER_BYTES_MAX = 65536, RETRY_AFTER_S_MAX = 86400, SKEW_S_MAX = 300 };

static EVP_MAC_CTX *create_signer(const uint8_t *secret)
{
    OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string("digest", "SHA256", 0), OSSL_PARAM_END};
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *signer = EVP_MAC_CTX_new(hmac);
    EVP_MAC_free(hmac);
    ASSERT(EVP_MAC_init(signer, secret, WEBHOOK_SECRET_BYTES, digest) == 1);
    return signer;
}

void webhook_secrets_set(struct webhook_secrets *secrets, const uint8_t *current,
                         const uint8_t *previous, int64_t previous_left_ms)
{
    webhook_secrets_release(secrets);
    secrets->current = create_signer(current);
    if (previous_left_ms > 0) {
        secrets->previous = create_signer(previous);
        secrets->previous_until_ns = clock_monotonic_ns() + (uint64_t)previous_left_ms * NS_PER_MS;
    }
}

bool webhook_secret_parse(const char *text, uint8_t secret[static WEBHOOK_SECRET_BYTES])
{
    static const char prefix[] = "whsec_";
    size_t skip = sizeof prefix - 1;
    size_t size = 0;
    return text != NULL && strncmp(text, prefix, skip) == 0 &&
           sodium_base642bin(secret, WEBHOOK_SECRET_BYTES, text + skip, strlen(text) - skip, NULL,
                             &size, NULL, sodium_base64_VARIANT_ORIGINAL) == 0 &&
           size == WEBHOOK_SECRET_BYTES;
}

void webhook_secrets_release(struct webhook_secrets *secrets)
{
    EVP_MAC_CTX_free(secrets->current);
    EVP_MAC_CTX_free(secrets->previous);
    *secrets = (struct webhook_secrets){0};
}

static void append_base64(struct buffer *out, const uint8_t *bytes, size_t size)
{
    out->size +=
        (size_t)EVP_EncodeBlock(buffer_reserve(out, EVP_ENCODE_LENGTH(size)), bytes, (int)size);
}

/* Appends nothing, not even `lead`, if the URL lacks that part. */
static void append_part(struct buffer *out, const char *lead, CURLU *url, CURLUPart part,
                        unsigned flags)
{
    char *text = NULL;
    if (curl_url_get(url, part, &text, flags) == CURLUE_OK) {
        buffer_format(out, "%s%s", lead, text);
    }
    curl_free(text);
}

void webhook_request_begin(struct buffer *out, const char *url)
{
    CURLU *parts = curl_url();
    curl_url_set(parts, CURLUPART_URL, url, 0);
    append_part(out, "POST ", parts, CURLUPART_PATH, 0);
    append_part(out, "?", parts, CURLUPART_QUERY, 0);
    append_part(out, " HTTP/1.1\r\nHost: ", parts, CURLUPART_HOST, 0);
    append_part(out, ":", parts, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    struct buffer login = {0};
    append_part(&login, "", parts, CURLUPART_USER, CURLU_URLDECODE);
    buffer_append_text(&login, ":");
    append_part(&login, "", parts, CURLUPART_PASSWORD, CURLU_URLDECODE);
    if (login.size > 1) {
        buffer_append_text(out, "\r\nAuthorization: Basic ");
        append_base64(out, login.data, login.size);
    }
    buffer_append_text(out, "\r\nUser-Agent: lastro/" LASTRO_VERSION
                            "\r\nContent-Type: application/json\r\n");
    buffer_release(&login);
    curl_url_cleanup(parts);
}

static void append_signature(struct buffer *out, EVP_MAC_CTX *signer, const char *prefix,
                             const void *body, size_t size)
{
    uint8_t code[SHA256_DIGEST_LENGTH];
    ASSERT(EVP_MAC_init(signer, NULL, 0, NULL) == 1 &&
           EVP_MAC_update(signer, (const uint8_t *)prefix, strlen(prefix)) == 1 &&
           EVP_MAC_update(signer, body, size) == 1 &&
           EVP_MAC_final(signer, code, &(size_t){0}, sizeof code) == 1);
    buffer_append_text(out, " v1,");
    append_base64(out, code, sizeof code);
}

void webhook_request_finish(struct buffer *out, const struct webhook_secrets *secrets,
                            const struct event *event)
{
    char id[UUID_TEXT_BYTES];
    char prefix[UUID_TEXT_BYTES + 24];
    uint64_t now_s = clock_wall_ns() / NS_PER_S;
    uuid_to_text(event->id, id);
    snprintf(prefix, sizeof prefix, "%s.%" PRIu64 ".", id, now_s);
    if (event->position > 0) {
        buffer_format(out, "Lastro-Position: %" PRId64 "\r\n", event->position);
    }
    char *type = curl_easy_escape(NULL, event->type, 0);
    char *key = curl_easy_escape(NULL, event->key, 0);
    buffer_format(out,
                  "Content-Length: %zu\r\nLastro-Type: %s\r\nLastro-Key: %s\r\nwebhook-id: %s\r\n"
                  "webhook-timestamp: %" PRIu64 "\r\nwebhook-signature:",
                  event->payload_size, type, key, id, now_s);
    curl_free(type);
    curl_free(key);
    append_signature(out, secrets->current, prefix, event->payload, event->payload_size);
    if (clock_monotonic_ns() < secrets->previous_until_ns) {
        append_signature(out, secrets->previous, prefix, event->payload, event->payload_size);
    }
    buffer_append_text(out, "\r\n\r\n");
    buffer_append(out, event->payload, event->payload_size);
}

void webhook_proof_init(struct webhook_proof *proof, const char *id, const char *timestamp,
                        const char *signatures, const void *body, size_t size)
{
    u128 seconds = 0;
    *proof = (struct webhook_proof){0};
    if (id != NULL && timestamp != NULL && signatures != NULL &&
        u128_parse(timestamp, strlen(timestamp), &seconds) && seconds < INT64_MAX) {
        buffer_format(&proof->message, "%s.%s.", id, timestamp);
        buffer_append(&proof->message, body, size);
        proof->signatures = memory_copy_text(signatures);
        proof->timestamp_s = (uint64_t)seconds;
    }
}

void webhook_proof_release(struct webhook_proof *proof)
{
    buffer_release(&proof->message);
    free(proof->signatures);
}

bool webhook_verify(const struct webhook_proof *proof, const uint8_t *secret, uint64_t wall_ns)
{
    uint64_t now_s = wall_ns / NS_PER_S;
    if (proof->timestamp_s + SKEW_S_MAX < now_s || proof->timestamp_s > now_s + SKEW_S_MAX) {
        return false;
    }
    struct buffer right = {0};
    EVP_MAC_CTX *signer = create_signer(secret);
    append_signature(&right, signer, "", proof->message.data, proof->message.size);
    EVP_MAC_CTX_free(signer);
    bool is_signed = false;
    for (const char *at = proof->signatures; *at != '\0'; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        is_signed |= length == right.size - 1 && CRYPTO_memcmp(at, right.data + 1, length) == 0;
        at += length;
    }
    buffer_release(&right);
    return is_signed;
}

static struct webhook_answer *answer_of(llhttp_t *parser)
{
    return CONTAINER_OF(parser, struct webhook_answer, parser);
}

static void extend(char *text, size_t room, const char *bytes, size_t size)
{
    size_t left = room - 1 - strlen(text);
    strncat(text, bytes, size < left ? size : left);
}

/* An answer that nobody asked for would be taken for the next request's. */
static int on_begin(llhttp_t *parser)
{
    return answer_of(parser)->status != 0 ? -1 : 0;
}

static int on_name(llhttp_t *parser, const char *bytes, size_t size)
{
    struct webhook_answer *answer = answer_of(parser);
    extend(answer->name, sizeof answer->name, bytes, size);
    return 0;
}

static int on_value(llhttp_t *parser, const char *bytes, size_t size)
{
    struct webhook_answer *answer = answer_of(parser);
    if (strcasecmp(answer->name, "retry-after") == 0) {
        extend(answer->retry_after, sizeof answer->retry_after, bytes, size);
    }
    return 0;
}

static int on_value_end(llhttp_t *parser)
{
    answer_of(parser)->name[0] = '\0';
    return 0;
}

/* A body is read only so that the connection can be used again. */
static int on_headers_end(llhttp_t *parser)
{
    if (parser->status_code < 200) {
        return 0;
    }
    answer_of(parser)->status = parser->status_code;
    return llhttp_should_keep_alive(parser) ? 0 : -1;
}

static int on_end(llhttp_t *parser)
{
    answer_of(parser)->reusable = answer_of(parser)->status != 0;
    return 0;
}

void webhook_answer_init(struct webhook_answer *answer)
{
    static const llhttp_settings_t callbacks = {
        .on_message_begin = on_begin,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_header_value_complete = on_value_end,
        .on_headers_complete = on_headers_end,
        .on_message_complete = on_end,
    };
    *answer = (struct webhook_answer){0};
    llhttp_init(&answer->parser, HTTP_RESPONSE, &callbacks);
    /* Endpoints are other people's servers, and only two things are wanted from them. */
    llhttp_set_lenient_headers(&answer->parser, 1);
}

bool webhook_answer_read(struct webhook_answer *answer, const char *bytes, size_t size)
{
    answer->size += size;
    bool well_formed = llhttp_execute(&answer->parser, bytes, size) == HPE_OK;
    answer->reusable = answer->reusable && well_formed;
    return well_formed && !answer->reusable && answer->size < ANSWER_BYTES_MAX;
}

uint64_t webhook_answer_retry_after_ms(const struct webhook_answer *answer)
{
    char *end = NULL;
    long long wait_s = strtoll(answer->retry_after, &end, 10);
    if (end == answer->retry_after) {
        wait_s = curl_getdate(answer->retry_after, NULL) - (time_t)(clock_wall_ns() / NS_PER_S);
    }
    return wait_s <= 0 ? 0
                       : (uint64_t)(wait_s < RETRY_AFTER_S_MAX ? wait_s : RETRY_AFTER_S_MAX) * 1000;
}
