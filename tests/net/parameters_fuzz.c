/* Request targets: whatever is accepted is text that can go to the database as it is. */
#include <stdlib.h>

#include "base/assert.h"
#include "net/parameters.h"
#include "net/router.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct router *router = router_create();
    router_add(router, &(struct route){ROUTE_HTTP, "GET", "/{a}/b/{c}", .variant = 2});
    router_add(router, &(struct route){ROUTE_HTTP, "GET", "/{a}", .variant = 1});
    char *path = strndup((const char *)data, size);
    char *query = strchr(path, '?');
    if (query != NULL) {
        *query++ = '\0';
    }
    struct exchange exchange = {router_find(router, path, strlen(path)), path, .query = query};
    struct error error;
    json_t *found = exchange.route != NULL ? exchange_parameters(&exchange, "q rs", &error) : NULL;
    const char *name;
    json_t *value;
    int in_path = 0;
    json_object_foreach(found, name, value)
    {
        ASSERT(strlen(json_string_value(value)) == json_string_length(value));
        in_path += strcmp(name, "q") != 0 && strcmp(name, "rs") != 0;
    }
    ASSERT(found == NULL || in_path == exchange.route->variant);
    json_decref(found);
    free(path);
    router_destroy(router);
    return 0;
}
