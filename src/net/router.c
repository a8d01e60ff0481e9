#include "net/router.h"

#include <stdlib.h>

#include "base/assert.h"
#include "base/memory.h"

enum { BUCKETS = 128 };

struct entry {
    struct route route;
    struct entry *next; /* In its bucket. */
    size_t length;
    char path[];
};

/* Paths are bucketed by length, which all but tells them apart and costs no hashing. */
struct router {
    struct entry *buckets[BUCKETS];
    struct entry *patterns; /* The routes with parameters. */
    struct arena arena;
};

struct router *router_create(void)
{
    return memory_allocate_zeroed(1, sizeof(struct router));
}

void router_destroy(struct router *router)
{
    if (router != NULL) {
        arena_release(&router->arena);
        free(router);
    }
}

void router_add(struct router *router, const struct route *route)
{
    size_t length = strlen(route->path);
    struct entry *entry = arena_allocate(&router->arena, sizeof *entry + length + 1);
    *entry = (struct entry){.route = *route, .length = length};
    entry->route.path = memcpy(entry->path, route->path, length + 1);

    struct entry **last =
        strchr(route->path, '{') != NULL ? &router->patterns : &router->buckets[length % BUCKETS];
    for (; *last != NULL; last = &(*last)->next) {
        ASSERT(strcmp((*last)->path, route->path) != 0 ||
               strcmp((*last)->route.method, route->method) != 0);
    }
    *last = entry;
}

static const struct route *find_from(const struct entry *entry, const char *path, size_t length)
{
    for (; entry != NULL; entry = entry->next) {
        if (entry->length == length && memcmp(entry->path, path, length) == 0) {
            return &entry->route;
        }
    }
    return NULL;
}

static bool fits(const char *pattern, const char *path, const char *end)
{
    for (; *pattern != '\0' && path < end; pattern++, path++) {
        if (*pattern == '{' && *path != '/') {
            pattern = strchr(pattern, '}');
            const char *slash = memchr(path, '/', (size_t)(end - path));
            path = (slash != NULL ? slash : end) - 1;
        } else if (*pattern != *path) {
            return false;
        }
    }
    return *pattern == '\0' && path == end;
}

const struct route *router_find(const struct router *router, const char *path, size_t length)
{
    const struct route *route = find_from(router->buckets[length % BUCKETS], path, length);
    for (const struct entry *entry = router->patterns; route == NULL && entry != NULL;
         entry = entry->next) {
        route = fits(entry->path, path, path + length) ? &entry->route : NULL;
    }
    return route;
}

const struct route *router_next(const struct route *route)
{
    const struct entry *entry = CONTAINER_OF(route, struct entry, route);
    return find_from(entry->next, entry->path, entry->length);
}
