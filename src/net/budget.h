/* Bounds the memory that callers can make the process hold by sending requests slowly or by not
 * taking their replies. Connections that have shown a token share one budget, and the rest share a
 * small one, so that strangers cannot crowd out callers. Only the loop thread uses it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One connection's part. Zeroed, it holds nothing and is a stranger's. */
struct budget {
    size_t held;
    bool trusted;
};

/* Whether the connection may hold `extra` more bytes. A little is always allowed, so that small
 * calls go through whatever others hold. */
bool budget_has_room(const struct budget *budget, size_t extra, uint64_t now_ms);

/* Changes what one thing holds from `*charged` to `bytes`, room or not. */
void budget_charge(struct budget *budget, size_t *charged, size_t bytes);

/* Moves the connection to the callers' budget. */
void budget_trust(struct budget *budget);

/* How long the connection may keep the server waiting: `usual_ms`, but less for one that holds
 * much while others are being refused. */
uint64_t budget_patience_ms(const struct budget *budget, uint64_t usual_ms, uint64_t now_ms);
