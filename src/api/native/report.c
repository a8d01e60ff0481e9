#include "api/native/report.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"

enum { PERIOD_S = 60, LINES_PER_PERIOD = 10 };

static const char *const cutoff_names[NATIVE_CUTOFF_COUNT] = {
    [NATIVE_CUTOFF_NETWORK] = "network_not_allowed",
    [NATIVE_CUTOFF_CLUSTER] = "wrong_cluster_id",
    [NATIVE_CUTOFF_FRAME] = "bad_frame",
    [NATIVE_CUTOFF_SLOW] = "slow_frame",
};

static struct native_tally tally_for(const char *name, const char *help, const char *reason)
{
    char labels[64];
    snprintf(labels, sizeof labels, "reason=\"%s\"", reason);
    return (struct native_tally){.counter = metrics_counter(name, help, labels)};
}

void native_reports_init(struct native_reports *reports)
{
    for (int verdict = NATIVE_ACCEPTED + 1; verdict < NATIVE_VERDICT_COUNT; verdict++) {
        reports->evictions[verdict] =
            tally_for("lastro_native_evictions_total", "Native clients evicted, by reason.",
                      native_refusals[verdict].name);
    }
    for (int cutoff = 0; cutoff < NATIVE_CUTOFF_COUNT; cutoff++) {
        reports->cutoffs[cutoff] =
            tally_for("lastro_native_cutoffs_total", "Native connections cut off, by reason.",
                      cutoff_names[cutoff]);
    }
}

/* Counts one, and says whether to log it, and how many went unlogged since the last line. */
static bool tally_add(struct native_tally *tally, uint64_t *unlogged)
{
    metric_add(tally->counter, 1);
    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns >= tally->period_end_ns) {
        tally->period_end_ns = now_ns + PERIOD_S * NS_PER_S;
        tally->lines = 0;
    }
    if (tally->lines == LINES_PER_PERIOD) {
        tally->unlogged++;
        return false;
    }
    tally->lines++;
    *unlogged = tally->unlogged;
    tally->unlogged = 0;
    return true;
}

void native_report_eviction(struct native_reports *reports, const struct connection *connection,
                            const struct native_header *asked, enum native_verdict verdict)
{
    uint64_t unlogged = 0;
    if (!tally_add(&reports->evictions[verdict], &unlogged)) {
        return;
    }
    char peer[ADDRESS_TEXT_BYTES] = "gone";
    if (connection != NULL) {
        connection_peer(connection, peer);
    }
    char client[U128_TEXT_BYTES];
    u128_format(native_header_client(asked), client);
    char release[16];
    snprintf(release, sizeof release, "%u.%u.%u", asked->release >> 16, asked->release >> 8 & 0xff,
             asked->release & 0xff);
    LOG(LOG_WARNING, "native_client_evicted", LOG_TEXT("reason", native_refusals[verdict].name),
        LOG_TEXT("detail", native_refusals[verdict].detail), LOG_TEXT("peer", peer),
        LOG_TEXT("client", client), LOG_TEXT("release", release), LOG_NUMBER("unlogged", unlogged));
}

void native_report_cutoff(struct native_reports *reports, const struct connection *connection,
                          enum native_cutoff cutoff, const char *detail)
{
    uint64_t unlogged = 0;
    if (tally_add(&reports->cutoffs[cutoff], &unlogged)) {
        char peer[ADDRESS_TEXT_BYTES];
        connection_peer(connection, peer);
        LOG(LOG_WARNING, "native_connection_cut_off", LOG_TEXT("reason", cutoff_names[cutoff]),
            LOG_TEXT("detail", detail), LOG_TEXT("peer", peer), LOG_NUMBER("unlogged", unlogged));
    }
}
