/* The simulated rail: it decides each of lastro's requests once, and settles money for its wallets.
 * It only writes in its book and hands messages to the courier. */
#pragma once

#include "cli/simulate/book.h"
#include "cli/simulate/world.h"

struct rail {
    struct world *world;
    struct book book;
    struct random random; /* For incoming traffic. */
    struct random whims;  /* For delays and duplicates. */
    struct pace pace;
    json_t *returnable; /* Requests that it has settled lately. */
};

/* Opens --memory, if that is given. Release it even on failure. */
bool rail_init(struct rail *rail, struct world *world, struct error *error);
void rail_release(struct rail *rail);

/* A new array: the types of the events that a connector takes. */
json_t *rail_request_types(void);

/* The context is the rail. It ignores all but requests. `type` is NULL if only those can come. */
void rail_take(void *context, const char *type, const char *body, size_t size);

/* Makes the incoming traffic that is due. */
void rail_make_traffic(struct rail *rail);

/* For the rail's own files. */

/* Writes the entry and sends its message. Takes its references. */
void rail_record(struct rail *rail, struct book_entry entry);

/* Settles the money of a credit or a return, and tells lastro. Takes the reference. */
void rail_settle_incoming(struct rail *rail, const char *id, json_t *message);

/* New strings: an EndToEndId or a return id, and a TED's control number. */
json_t *rail_new_pix_id(struct rail *rail, char prefix, const char *ispb);
json_t *rail_new_control_number(struct rail *rail);
