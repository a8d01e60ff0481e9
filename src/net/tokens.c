#include "net/tokens.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/ini_syntax.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/u128.h"
#include "net/router.h"

enum {
    SCOPE_ALL = SCOPE_READ | SCOPE_WRITE | SCOPE_ADMIN | SCOPE_RAIL,
    SECRET_BYTES_MAX = 2048,
    FILE_BYTES_MAX = 1024 * 1024,
    TOKENS_MAX = 1000,
    GENERATED_BYTES = 32,
    SECRETS_MAX = 2, /* Of one token: the old and the new, while it is rotated. */
};

/* Its name is the scope of its callers' idempotency keys, so it must outlast any one secret. */
struct token {
    u128 digests[SECRETS_MAX];
    unsigned secret_count;
    unsigned scopes;
    char name[PRINCIPAL_BYTES];
};

struct tokens {
    /* Random, so that a caller cannot know or steer the digests that get compared. */
    unsigned char key[crypto_shorthash_siphashx24_KEYBYTES];
    char *file;
    size_t fixed_count; /* The first, if it is not from the file. */
    size_t count;
    struct token *list;
};

static u128 digest_of(const struct tokens *tokens, const char *secret, size_t length)
{
    u128 digest;
    crypto_shorthash_siphashx24((unsigned char *)&digest, (const unsigned char *)secret, length,
                                tokens->key);
    return digest;
}

static const struct token *find_token(const struct tokens *tokens, u128 digest)
{
    for (size_t i = 0; i < tokens->count; i++) {
        for (unsigned secret = 0; secret < tokens->list[i].secret_count; secret++) {
            if (tokens->list[i].digests[secret] == digest) {
                return &tokens->list[i];
            }
        }
    }
    return NULL;
}

unsigned tokens_scopes(const struct tokens *tokens, const char *secret, size_t length,
                       char name[static PRINCIPAL_BYTES])
{
    const struct token *token = find_token(tokens, digest_of(tokens, secret, length));
    if (token == NULL) {
        return 0;
    }
    memcpy(name, token->name, PRINCIPAL_BYTES);
    return token->scopes;
}

/* Gives the last token a secret. Space around it, such as a file's newline, is no part of it. */
static bool set_secret(struct tokens *tokens, const char *secret, size_t length,
                       struct error *error)
{
    for (; length > 0 && isspace((unsigned char)secret[0]); length--) {
        secret++;
    }
    while (length > 0 && isspace((unsigned char)secret[length - 1])) {
        length--;
    }
    if (length == 0 || length > SECRET_BYTES_MAX) {
        return error_set(error, "a token must have from 1 to %d characters", SECRET_BYTES_MAX);
    }
    for (size_t i = 0; i < length; i++) {
        if (secret[i] <= ' ' || secret[i] > '~') {
            return error_set(error, "character %zu of the token is a space or not printable ASCII",
                             i + 1);
        }
    }
    struct token *token = &tokens->list[tokens->count - 1];
    u128 digest = digest_of(tokens, secret, length);
    const struct token *other = find_token(tokens, digest);
    if (other != NULL) {
        return error_set(error, "[%s] has the same token as %s", token->name, other->name);
    }
    token->digests[token->secret_count++] = digest;
    return true;
}

static struct token *add_token(struct tokens *tokens, const char *name)
{
    tokens->list = memory_resize(tokens->list, (tokens->count + 1) * sizeof *tokens->list);
    struct token *token = memset(&tokens->list[tokens->count++], 0, sizeof *token);
    snprintf(token->name, sizeof token->name, "%s", name);
    return token;
}

/* Returns the file's text for sodium_free(), which wipes it, or NULL. */
static char *read_secrets(const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = sodium_malloc(FILE_BYTES_MAX + 1);
    ASSERT(text != NULL);
    setbuf(file, NULL);
    size_t size = fread(text, 1, FILE_BYTES_MAX + 1, file);
    const char *fault = ferror(file)                       ? strerror(errno)
                        : size > FILE_BYTES_MAX            ? "it is larger than 1 MiB"
                        : memchr(text, '\0', size) != NULL ? "it is UTF-16 or binary, not UTF-8"
                                                           : NULL;
    fclose(file);
    if (fault != NULL) {
        error_set(error, "cannot read %s: %s", path, fault);
        sodium_free(text);
        return NULL;
    }
    text[size] = '\0';
    return text;
}

static bool set_scopes(struct token *token, const char *text, size_t length, struct error *error)
{
    static const struct {
        const char *name;
        unsigned scopes;
    } known[] = {{"read", SCOPE_READ},
                 {"write", SCOPE_READ | SCOPE_WRITE},
                 {"rail", SCOPE_RAIL},
                 {"admin", SCOPE_ALL & ~SCOPE_RAIL}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (length == strlen(known[i].name) && strncasecmp(text, known[i].name, length) == 0) {
            token->scopes = known[i].scopes;
            return true;
        }
    }
    return error_set(error,
                     "scope must be one of read, write (which includes read), rail or admin");
}

/* The last token if it has this name, or else a new one. NULL on failure. */
static struct token *token_of_section(struct tokens *tokens, const char *name, struct error *error)
{
    for (size_t i = tokens->fixed_count; i < tokens->count; i++) {
        if (strcmp(tokens->list[i].name, name) != 0) {
            continue;
        }
        if (i == tokens->count - 1) {
            return &tokens->list[i];
        }
        error_set(error, "[%s] appears twice", name);
        return NULL;
    }
    if (tokens->count - tokens->fixed_count == TOKENS_MAX) {
        error_set(error, "more than %d tokens", TOKENS_MAX);
        return NULL;
    }
    json_t *text = json_string(name);
    if (text == NULL) { /* Records could not tell it from another such name. */
        error_set(error, "the name is not UTF-8, or is longer than 49 bytes");
        return NULL;
    }
    json_decref(text);
    return add_token(tokens, name);
}

/* Errors quote only a section's name: anything else on a line may be a misplaced secret. */
static bool read_entry(struct tokens *tokens, const char *section, const char *key,
                       const char *value, struct error *error)
{
    if (section[0] == '\0') {
        return error_set(error, "expected a token's [name] first");
    }
    struct token *token = token_of_section(tokens, section, error);
    if (token == NULL) {
        return false;
    }
    size_t length = strlen(value);
    if (length >= 2 && (value[0] == '"' || value[0] == '\'') && value[length - 1] == value[0]) {
        value++;
        length -= 2;
    }
    if (strcasecmp(key, "token") == 0) {
        return token->secret_count == SECRETS_MAX
                   ? error_set(error, "[%s] has more than two tokens", section)
                   : set_secret(tokens, value, length, error);
    }
    if (strcasecmp(key, "scope") == 0) {
        return token->scopes != 0 ? error_set(error, "[%s] has two scopes", section)
                                  : set_scopes(token, value, length, error);
    }
    return error_set(error, "expected token = SECRET or scope = SCOPE");
}

struct parser {
    struct tokens *tokens;
    struct error *error;
};

static int on_entry(void *context, const char *section, const char *key, const char *value)
{
    struct parser *parser = context;
    return read_entry(parser->tokens, section, key, value, parser->error);
}

static bool parse_file(struct tokens *tokens, const char *text, struct error *error)
{
    for (const char *at = strchr(text, '\r'); at != NULL; at = strchr(at + 1, '\r')) {
        if (at[1] != '\n' && at[1] != '\r' && at[1] != '\0') {
            return error_set(error, "%s: lines must end in LF or CR LF, not CR", tokens->file);
        }
    }
    ini_syntax_set();
    error_set(error, "expected [name], token = SECRET or scope = SCOPE");
    int line = ini_parse_string(text, on_entry, &(struct parser){tokens, error});
    if (line != 0) {
        return error_set(error, "%s, line %d: %s", tokens->file, line, error->message);
    }
    for (const struct token *token = tokens->list; token < tokens->list + tokens->count; token++) {
        if (token->secret_count == 0 || token->scopes == 0) {
            return error_set(error, "%s: [%s] has no %s", tokens->file, token->name,
                             token->secret_count > 0 ? "scope" : "token");
        }
    }
    return tokens->count > 0 || error_set(error, "%s holds no token", tokens->file);
}

bool tokens_reload(struct tokens *tokens, struct error *error)
{
    if (tokens->file == NULL) {
        return true;
    }
    char *text = read_secrets(tokens->file, error);
    if (text == NULL) {
        return false;
    }
    struct tokens next = *tokens;
    next.count = tokens->fixed_count;
    next.list = memory_allocate(sizeof *next.list);
    if (next.count > 0) {
        next.list[0] = tokens->list[0];
    }
    bool parsed = parse_file(&next, text, error);
    sodium_free(text);
    free(parsed ? tokens->list : next.list);
    if (parsed) {
        *tokens = next;
    }
    return parsed;
}

static bool sync_directory(const char *path)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        return false;
    }
    bool synced = fsync(directory) == 0;
    close(directory);
    return synced;
}

/* The file appears whole or not at all, and link() never replaces one that a rival just made. */
static bool create_file(const char *directory, const char *path, const char *line,
                        struct error *error)
{
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) {
        return error_set(error, "cannot create %s: %s", path, strerror(errno));
    }
    bool made = (dprintf(file, "%s\n", line) == (int)strlen(line) + 1 && fsync(file) == 0 &&
                 (link(draft, path) == 0 || errno == EEXIST) && sync_directory(directory)) ||
                error_set(error, "cannot create %s: %s", path, strerror(errno));
    close(file);
    unlink(draft);
    return made;
}

static bool generate(const char *directory, const char *path, struct error *error)
{
    unsigned char random[GENERATED_BYTES];
    char secret[2 * GENERATED_BYTES + 1];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(secret, sizeof secret, random, sizeof random);
    bool made = create_file(directory, path, secret, error);
    if (made) {
        LOG(LOG_INFO, "token_generated", LOG_TEXT("path", path));
    }
    sodium_memzero(random, sizeof random);
    sodium_memzero(secret, sizeof secret);
    return made;
}

/* The generated token is named by its path at first. That name is then kept beside it, so that its
 * callers' keys still hold when the directory is moved, restored elsewhere or spelt another way. */
static bool keep_name(struct token *token, const char *directory, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/token-name", directory);
    struct error cause;
    if (access(path, F_OK) != 0 && !create_file(directory, path, token->name, &cause)) {
        LOG(LOG_WARNING, "token_name_not_kept", LOG_TEXT("cause", cause.message));
        return true; /* A full disk must not keep its ledger from being read. */
    }
    char *text = read_secrets(path, error);
    if (text == NULL) {
        return false;
    }
    snprintf(token->name, sizeof token->name, "%.*s", (int)strcspn(text, "\r\n"), text);
    sodium_free(text);
    return token->name[0] != '\0' || error_set(error, "%s holds no name", path);
}

/* Adds the one token that has every scope. */
static bool add_fixed(struct tokens *tokens, const char *name, const char *secret,
                      struct error *error)
{
    add_token(tokens, name)->scopes = SCOPE_ALL;
    tokens->fixed_count = 1;
    return set_secret(tokens, secret, strlen(secret), error);
}

static bool add_given(struct tokens *tokens, const char *secret, struct error *error)
{
    return add_fixed(tokens, "LASTRO_TOKEN", secret, error) ||
           error_set_usage(error, "LASTRO_TOKEN: %s", error->message);
}

static bool add_generated(struct tokens *tokens, const char *directory, struct error *error)
{
    if (directory == NULL) {
        return error_set_usage(error,
                               "no token is configured: set LASTRO_TOKEN or LASTRO_TOKENS_FILE, "
                               "or pass --data DIR to have one generated in DIR/token");
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/token", directory);
    if (access(path, F_OK) != 0 && !generate(directory, path, error)) {
        return false;
    }
    char *text = read_secrets(path, error);
    bool added = text != NULL && (add_fixed(tokens, path, text, error) ||
                                  error_set(error, "%s: %s", path, error->message));
    sodium_free(text);
    return added && keep_name(tokens->list, directory, error);
}

struct tokens *tokens_load(const char *token, const char *file, const char *data_directory,
                           struct error *error)
{
    ASSERT(sodium_init() >= 0);
    struct tokens *tokens = memory_allocate_zeroed(1, sizeof *tokens);
    randombytes_buf(tokens->key, sizeof tokens->key);
    tokens->file = file != NULL ? memory_copy_text(file) : NULL;
    bool loaded = token != NULL ? add_given(tokens, token, error)
                                : file != NULL || add_generated(tokens, data_directory, error);
    if (!loaded || !tokens_reload(tokens, error)) {
        tokens_destroy(tokens);
        return NULL;
    }
    return tokens;
}

void tokens_destroy(struct tokens *tokens)
{
    if (tokens != NULL) {
        free(tokens->list);
        free(tokens->file);
        free(tokens);
    }
}
