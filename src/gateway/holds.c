#include "gateway/holds.h"

#include <search.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/memory.h"

struct hold {
    struct ledger_transfer transfer; /* First, so that a hold's address is that of its id. */
    struct list link;
};

struct holds_scan {
    struct holds_limits limits;
    uint64_t cursor_ns;       /* Every transfer up to here has been read. */
    uint64_t pass_started_ns; /* 0 between passes. */
    uint64_t asked_ns;
    uint64_t transfers_read;

    void *by_id;      /* A balanced tree, which no choice of ids can slow. */
    struct list open; /* Oldest first. */
    uint32_t open_count;

    /* The first hold that found no room, or 0. None after it is tracked either, so the scan can
     * come back to here once the earlier ones have been resolved. */
    uint64_t untracked_ns;

    struct holds_report report;
};

struct holds_scan *holds_scan_create(const struct holds_limits *limits, uint64_t now_ns)
{
    ASSERT(limits->tracked_max >= 2);
    struct holds_scan *scan = memory_allocate_zeroed(1, sizeof *scan);
    scan->limits = *limits;
    scan->cursor_ns = now_ns > limits->lookback_ns ? now_ns - limits->lookback_ns : 0;
    scan->report.since_ns = scan->cursor_ns;
    scan->report.age_ns = limits->age_ns;
    list_init(&scan->open);
    return scan;
}

void holds_scan_destroy(struct holds_scan *scan)
{
    tdestroy(scan->by_id, free);
    free(scan);
}

struct ledger_query_filter holds_scan_ask(struct holds_scan *scan, uint64_t now_ns)
{
    scan->asked_ns = now_ns;
    if (scan->pass_started_ns == 0) {
        scan->pass_started_ns = now_ns;
    }
    return (struct ledger_query_filter){.timestamp_min = scan->cursor_ns + 1, .limit = HOLDS_PAGE};
}

static bool has_expired(const struct ledger_transfer *hold, uint64_t now_ns)
{
    return hold->timeout != 0 && hold->timestamp + hold->timeout * NS_PER_S <= now_ns;
}

static bool could_get_stuck(const struct holds_scan *scan, const struct ledger_transfer *hold)
{
    /* An account stays closed for as long as its closing transfer stays pending. */
    bool only_closes =
        (hold->flags & (TRANSFER_CLOSING_DEBIT | TRANSFER_CLOSING_CREDIT)) && hold->amount == 0;
    return !only_closes && !has_expired(hold, scan->pass_started_ns) &&
           !has_expired(hold, hold->timestamp + scan->limits.age_ns);
}

static void track(struct holds_scan *scan, const struct ledger_transfer *transfer)
{
    if (scan->untracked_ns == 0 && scan->open_count == scan->limits.tracked_max) {
        scan->untracked_ns = transfer->timestamp;
    }
    if (scan->untracked_ns == 0) {
        struct hold *hold = memory_allocate(sizeof *hold);
        hold->transfer = *transfer;
        ASSERT(tsearch(hold, &scan->by_id, u128_compare) != NULL);
        list_push_back(&scan->open, &hold->link);
        scan->open_count++;
    }
}

static void forget(struct holds_scan *scan, struct hold *hold)
{
    tdelete(hold, &scan->by_id, u128_compare);
    list_remove(&hold->link);
    scan->open_count--;
    free(hold);
}

static void read_transfer(struct holds_scan *scan, const struct ledger_transfer *transfer)
{
    if (transfer->flags & (TRANSFER_POST_PENDING_TRANSFER | TRANSFER_VOID_PENDING_TRANSFER)) {
        struct hold **found = tfind(&transfer->pending_id, &scan->by_id, u128_compare);
        if (found != NULL) {
            forget(scan, *found);
        }
    } else if ((transfer->flags & TRANSFER_PENDING) && could_get_stuck(scan, transfer)) {
        track(scan, transfer);
    }
    scan->cursor_ns = transfer->timestamp;
    scan->transfers_read++;
}

static void forget_expired(struct holds_scan *scan, uint64_t now_ns)
{
    for (struct list *link = scan->open.next; link != &scan->open;) {
        struct hold *hold = CONTAINER_OF(link, struct hold, link);
        link = link->next;
        if (has_expired(&hold->transfer, now_ns)) {
            forget(scan, hold);
        }
    }
}

static void write_report(struct holds_scan *scan, uint64_t as_of_ns, bool at_least)
{
    struct holds_report *report = &scan->report;
    report->as_of_ns = as_of_ns;
    report->at_least = at_least;
    report->count = 0;
    report->listed_count = 0;
    for (struct list *link = scan->open.next; link != &scan->open; link = link->next) {
        const struct hold *hold = CONTAINER_OF(link, struct hold, link);
        if (hold->transfer.timestamp + report->age_ns > as_of_ns) {
            break;
        }
        if (report->count++ < HOLDS_LISTED_MAX) {
            report->listed[report->listed_count++] = hold->transfer;
        }
    }
}

bool holds_scan_take(struct holds_scan *scan, const struct ledger_transfer *page, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        read_transfer(scan, &page[i]);
    }
    /* A busy ledger may never give a short page, so a pass also ends at its own start. */
    if (count == HOLDS_PAGE && scan->cursor_ns < scan->pass_started_ns) {
        return false;
    }
    uint64_t as_of_ns = count == HOLDS_PAGE ? scan->pass_started_ns : scan->asked_ns;
    forget_expired(scan, as_of_ns);
    bool missed = scan->untracked_ns != 0 && scan->untracked_ns + scan->limits.age_ns <= as_of_ns;
    if (missed && scan->open_count <= scan->limits.tracked_max / 2) {
        scan->cursor_ns = scan->untracked_ns - 1;
        scan->untracked_ns = 0;
        return false;
    }
    write_report(scan, as_of_ns, missed);
    scan->pass_started_ns = 0;
    return true;
}

const struct holds_report *holds_scan_report(const struct holds_scan *scan)
{
    return scan->report.as_of_ns != 0 ? &scan->report : NULL;
}

struct holds_progress holds_scan_progress(const struct holds_scan *scan)
{
    uint64_t since_ns = scan->report.since_ns;
    struct holds_progress progress = {scan->transfers_read, 100};
    if (scan->cursor_ns < scan->pass_started_ns) {
        progress.percent = (uint32_t)((u128)(scan->cursor_ns - since_ns) * 100 /
                                      (scan->pass_started_ns - since_ns));
    }
    return progress;
}

uint64_t holds_age_s(const struct holds_report *report, const struct ledger_transfer *hold)
{
    return (report->as_of_ns - hold->timestamp) / NS_PER_S;
}
