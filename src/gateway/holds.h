/* Finds stuck holds: pending transfers that are past an age and neither posted, voided nor expired.
 *
 * The ledger cannot be asked for them, so the scan reads every transfer in order and remembers the
 * holds that are still open. Each pass goes on from where the last one ended. It does no I/O: its
 * owner runs the queries and brings the time, which like the ledger's is since the Unix epoch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ledger/records.h"

enum { HOLDS_PAGE = 1000, HOLDS_LISTED_MAX = 1000 };

struct holds_limits {
    uint64_t age_ns;
    uint64_t lookback_ns; /* Where the first pass starts. A hold once found stays until resolved. */
    uint32_t tracked_max; /* Open holds in memory; at least 2. */
};

struct holds_report {
    uint64_t since_ns; /* Holds made before this were not looked for. */
    uint64_t as_of_ns;
    uint64_t age_ns;
    uint32_t count;
    bool at_least; /* There were too many to track, so `count`, which is not 0, may be too low. */
    uint32_t listed_count;
    struct ledger_transfer listed[HOLDS_LISTED_MAX]; /* The oldest, oldest first. */
};

struct holds_progress {
    uint64_t transfers_read;
    uint32_t percent; /* Of the time from `since_ns` to the start of this pass. */
};

struct holds_scan;

struct holds_scan *holds_scan_create(const struct holds_limits *limits, uint64_t now_ns);
void holds_scan_destroy(struct holds_scan *scan);

/* The query_transfers filter to run now. If that fails, just ask again. */
struct ledger_query_filter holds_scan_ask(struct holds_scan *scan, uint64_t now_ns);

/* Takes the answer to the last filter. True if that ends a pass, which renews the report. */
bool holds_scan_take(struct holds_scan *scan, const struct ledger_transfer *page, uint32_t count);

/* What the last complete pass found, or NULL before the first. The scan owns it. */
const struct holds_report *holds_scan_report(const struct holds_scan *scan);

struct holds_progress holds_scan_progress(const struct holds_scan *scan);

/* How long one of the report's holds had been open, in whole seconds. */
uint64_t holds_age_s(const struct holds_report *report, const struct ledger_transfer *hold);
