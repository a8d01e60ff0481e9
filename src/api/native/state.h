/* What the listener's three parts share: native.c starts and stops it, peer.c turns connections
 * into frames, and job.c takes a request from its frame to its answer. */
#pragma once

#include "api/native/budget.h"
#include "api/native/clients.h"
#include "api/native/native.h"
#include "api/native/report.h"
#include "net/networks.h"

struct native_server {
    struct loop *loop;
    struct gateway *gateway;
    const struct settings *settings;
    struct listener *listener;
    bool started; /* The gateway has. */
    bool draining;
    struct networks networks;
    struct native_clients clients;
    struct native_budget requests; /* From a request's header until it is answered. */
    struct native_budget replies;  /* From a request's start until its reply is written. */
    struct native_budget scans;    /* Likewise, for the replies of the bulk lane. */
    struct native_reports reports;

    struct list jobs;
    struct list held; /* Jobs that the gateway had no room for, oldest first. */
    struct loop_task retry;
    uv_timer_t retry_timer;

    struct metric *connected;
    struct metric *pending;
    struct metric *arrivals[NATIVE_ARRIVAL_COUNT];
};
