/* Carries a ledger call from an exchange to the gateway and its answer back, for any codec. */
#pragma once

#include "api/api.h"
#include "api/codec.h"
#include "net/router.h"

/* Adds an operation's route, with the scope that it needs. `handle` calls relay_call(). */
void relay_add_route(struct router *router, struct api *api, enum route_kind kind, const char *path,
                     enum ledger_operation operation, void (*handle)(struct exchange *exchange));

/* Decodes the request, and ends the exchange now or when the gateway answers. */
void relay_call(struct exchange *exchange, const struct codec *codec);

/* Ends an exchange whose request cannot be understood. */
void relay_refuse_invalid(struct exchange *exchange, const char *detail);

/* Ends an exchange with the problem that stands for one of the gateway's errors. */
void relay_refuse(struct exchange *exchange, enum gateway_error error, const char *detail);
