/* One request, from its frame to its answer. The protocol cannot say "busy" or "unknown", so a job
 * waits for as long as it takes: for memory, for room in the gateway, and for the ledger. It
 * belongs to its client, and outlives the connection that brought it. */
#pragma once

#include "api/native/peer.h"

struct native_job;

void native_jobs_init(struct native_server *server);

/* Ends every job without an answer. No connection is open. The caller closes the timer. */
void native_jobs_abandon(struct native_server *server);

/* Takes ownership of a new request's frame, and of the bytes that were claimed for it. */
void native_job_start(struct native_peer *peer, struct native_header *request, size_t claimed);

/* The budget that a reply of this operation and size draws on. Scans have their own, or else a
 * payment would wait behind them for memory, although it takes the other lane. */
struct native_budget *native_reply_budget(struct native_server *server, uint8_t operation,
                                          uint32_t body_bytes);

/* The job whose answer will go to this peer, or NULL. */
struct native_job *native_job_of(const struct native_peer *peer);

/* Sends the answer to another peer, or with NULL to nobody. A job that nobody waits for ends at
 * once if the gateway has seen none of it, so that departed clients cannot fill the memory. */
void native_job_redirect(struct native_job *job, struct native_peer *peer);
