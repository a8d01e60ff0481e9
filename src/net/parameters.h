/* The parameters in a request's path and query string. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "net/exchange.h"

/* A new object of decoded strings, which are UTF-8 without NUL. `query_names` lists what the query
 * may hold, separated by spaces, or is NULL. NULL, with `error` set, for any other name, a repeated
 * one or a bad encoding. */
json_t *exchange_parameters(const struct exchange *exchange, const char *query_names,
                            struct error *error);
