#include "api/http/console.h"

#include <console_files.h>
#include <string.h>

#include "api/http/probes.h"
#include "base/json.h"
#include "base/memory.h"

/* Trusted Types with no policy: the browser refuses to parse any string as markup or script. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

static const struct file {
    const char *path;
    const unsigned char *start, *end;
} files[] = {
#define FILE_ROW(symbol, path) {path, symbol, symbol##_end},
    CONSOLE_FILES(FILE_ROW)
#undef FILE_ROW
};

static const char *type_of(const struct file *file)
{
    const char *extension = strrchr(file->path, '.');
    return strcmp(extension, ".js") == 0    ? "text/javascript; charset=utf-8"
           : strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(extension, ".svg") == 0 ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

static void show_file(struct exchange *exchange)
{
    const struct file *file = &files[exchange->route->variant];
    exchange_add_header(exchange, "content-security-policy", policy);
    exchange_add_header(exchange, "x-content-type-options", "nosniff");
    exchange_add_header(exchange, "referrer-policy", "no-referrer");
    exchange_add_header(exchange, "cache-control", "no-cache");
    buffer_append(exchange_output(exchange), file->start,
                  (uintptr_t)file->end - (uintptr_t)file->start);
    exchange_respond(exchange, 200, type_of(file));
}

/* The page's addresses are relative, for the sake of proxies, so it has one place. */
static void redirect(struct exchange *exchange)
{
    exchange_add_header(exchange, "location", "../console");
    buffer_append_text(exchange_output(exchange), "See /console\n");
    exchange_respond(exchange, 308, "text/plain; charset=utf-8");
}

static void show_status(struct exchange *exchange)
{
    unsigned scopes = exchange_scopes(exchange);
    struct error why;
    bool ready = api_probes_check_readiness(exchange->route->context, &why);
    json_t *status = json_pack(
        "{s:s, s:b, s:o?, s:o?, s:b, s:b}", "version", LASTRO_VERSION, "ready", ready, "obstacle",
        ready ? NULL : json_string(why.message), "principal", json_string(exchange->principal),
        "may_write", (scopes & SCOPE_WRITE) != 0, "may_administer", (scopes & SCOPE_ADMIN) != 0);
    json_append(exchange_output(exchange), status);
    json_decref(status);
    exchange_respond(exchange, 200, "application/json");
}

void api_console_add_routes(struct router *router, struct api *api)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        bool is_page = strcmp(files[i].path, "/console/index.html") == 0;
        router_add(router, &(struct route){ROUTE_HTTP, "GET", is_page ? "/console" : files[i].path,
                                           .handle = show_file, .variant = (int)i});
    }
    const struct route routes[] = {
        {ROUTE_HTTP, "GET", "/console/", .handle = redirect},
        {ROUTE_HTTP, "GET", "/v1/status", SCOPE_READ, show_status, .context = api},
        {ROUTE_HTTP, "GET", "/v1/metrics", SCOPE_READ, .handle = api_probes_show_metrics},
    };
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        router_add(router, &routes[i]);
    }
}
