#include "ledger/tigerbeetle/client_library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <uv.h>

#include "base/assert.h"

static bool find(void *handle, const char *name, void *function)
{
    void *symbol = dlsym(handle, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

bool client_library_load(struct client_library *library, const char *path, struct error *error)
{
    char bundled[PATH_MAX + 32];
    if (path == NULL) {
        char executable[PATH_MAX];
        size_t size = sizeof executable;
        ASSERT(uv_exepath(executable, &size) == 0);
        snprintf(bundled, sizeof bundled, "%s/libtb_client.so", dirname(executable));
        path = bundled;
    }
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle == NULL || !find(handle, "tb_client_init", &library->init) ||
        !find(handle, "tb_client_submit", &library->submit) ||
        !find(handle, "tb_client_deinit", &library->deinit) ||
        !find(handle, "tb_client_register_log_callback", &library->register_log_callback)) {
        return error_set(error,
                         "cannot load TigerBeetle's client library (%s); set TB_CLIENT_LIBRARY to "
                         "a libtb_client.so of release 0.17",
                         dlerror());
    }
    return true;
}
