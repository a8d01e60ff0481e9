/* Runs a scan for stuck holds on the gateway's bulk lane, one paced page at a time and pass after
 * pass, and shows what it finds as metrics. */
#pragma once

#include "base/settings.h"
#include "gateway/gateway.h"
#include "gateway/holds.h"
#include "net/loop.h"

struct holds_monitor;

/* The loop, the gateway and the settings must outlive it. It waits for the gateway to start. NULL,
 * with `error` set, if the HOLDS_ settings contradict each other. */
struct holds_monitor *holds_monitor_start(struct loop *loop, struct gateway *gateway,
                                          const struct settings *settings, struct error *error);

/* Before the gateway is destroyed. The monitor is freed when the loop next runs. */
void holds_monitor_stop(struct holds_monitor *monitor);

const struct holds_scan *holds_monitor_scan(const struct holds_monitor *monitor);

/* Why the last page could not be read, until one is; otherwise NULL. */
const char *holds_monitor_failure(const struct holds_monitor *monitor);

/* The last report, or NULL if there is none or the scan has failed since it was made. */
const struct holds_report *holds_monitor_report(const struct holds_monitor *monitor);
