/* `lastro doctor`: says why a gateway would not reach its cluster, or not survive a deploy. The
 * official client hangs alike on most causes, so each replica is pinged first, and a session is
 * opened only if that leaves hope of one. */
#include <inttypes.h>

#include "api/native/checksum.h"
#include "api/native/frame.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/doctor/findings.h"
#include "cli/doctor/ping.h"
#include "cli/doctor/trial.h"
#include "ledger/schema.h"
#include "ledger/tigerbeetle/io_uring.h"

enum {
    SESSIONS_MAX = 64,
    CONNECTIONS_DEFAULT = 32,
    CONNECTIONS_DEVELOPMENT = 8,
    BATCH_MAX_DEVELOPMENT = 253,
    CLIENTS_PER_INSTANCE = 2,
    RELEASE_TEXT_BYTES = 16,
};

struct doctor {
    const struct settings *settings;
    struct findings findings;
    struct replicas replicas;
    struct ping pings[REPLICAS_MAX];

    /* Each is 0 while unknown. */
    uint32_t library_release;
    uint32_t cluster_release; /* The oldest, since replicas differ during an upgrade. */
    uint32_t batch_max;
};

static const char *release_text(uint32_t release, char text[static RELEASE_TEXT_BYTES])
{
    snprintf(text, RELEASE_TEXT_BYTES, "%u.%u.%u", release >> 16, release >> 8 & 0xff,
             release & 0xff);
    return text;
}

static bool is_0_17(uint32_t release)
{
    return release >> 8 == NATIVE_RELEASE_OLDEST >> 8;
}

static bool check_processor(struct doctor *doctor)
{
    static const struct fault no_aes = {
        "no_aes", "use a processor, or a virtual machine's CPU model, with AES instructions"};
    bool fit = native_checksum_is_supported();
    findings_add(&doctor->findings, "processor", fit ? NULL : &no_aes,
                 "%s the AES instructions that TigerBeetle's client needs", fit ? "has" : "lacks");
    return fit;
}

static bool check_io_uring(struct doctor *doctor)
{
    int cause = io_uring_try();
    if (cause == 0) {
        findings_add(&doctor->findings, "io_uring", NULL, "available");
    } else {
        findings_add(&doctor->findings, "io_uring",
                     &(struct fault){"no_io_uring", io_uring_remedy(cause)},
                     "not available (%s), and TigerBeetle's client needs it", strerror(cause));
    }
    return cause == 0;
}

static void check_library(struct doctor *doctor)
{
    static const struct fault unusable = {
        "library_unusable",
        "unset TB_CLIENT_LIBRARY to use the libtb_client.so that is installed beside lastro, or "
        "set it to the one in the 0.17 tigerbeetle wheel from PyPI"};
    const char *path = doctor->settings->tb_client_library;
    struct error error;
    uint32_t release = trial_learn_release(doctor->settings, &error);
    if (release == 0) {
        findings_add(&doctor->findings, "library", &unusable, "%s", error.message);
        return;
    }
    char text[RELEASE_TEXT_BYTES];
    json_t *facts = findings_add(&doctor->findings, "library", is_0_17(release) ? NULL : &unusable,
                                 "%s is release %s%s", path != NULL ? path : "the bundled client",
                                 release_text(release, text), is_0_17(release) ? "" : ", not 0.17");
    json_object_set_new(facts, "release", json_string(text));
    doctor->library_release = is_0_17(release) ? release : 0;
}

static bool check_addresses(struct doctor *doctor)
{
    static const struct fault bad = {
        "bad_addresses", "set TB_ADDRESSES to the list that the replicas got as --addresses (the "
                         "embedded ledger needs none, and none of these checks)"};
    const char *addresses = doctor->settings->tb_addresses;
    struct error error = {.message = "TB_ADDRESSES is not set"};
    if (addresses == NULL || !replicas_parse(addresses, &doctor->replicas, &error)) {
        findings_add(&doctor->findings, "addresses", &bad, "%s", error.message);
        return false;
    }
    findings_add(&doctor->findings, "addresses", NULL, "%s", addresses);
    return true;
}

#define FREE_CONNECTIONS                                                                           \
    "a replica takes 32 client connections (8 with --development) and leaves the rest waiting. "   \
    "Close other clients, or send them through lastro's NATIVE_ADDR"

static const struct {
    const char *detail;
    struct fault fault;
} verdicts[] = {
    [PING_ANSWERED] = {.detail = "answers"},
    [PING_LAST_CONNECTION] = {"has one client connection free, and an instance needs two",
                              {"connections_taken", FREE_CONNECTIONS}},
    [PING_RELEASE_REFUSED] = {"refuses clients of release 0.17.0",
                              {"release_mismatch", "run a 0.17 release of TigerBeetle"}},
    [PING_WRONG_CLUSTER] = {"hangs up on a ping, as a replica of another cluster does",
                            {"wrong_cluster_id",
                             "set TB_CLUSTER_ID to the --cluster that its data file was formatted "
                             "with, which the replica logs beside \"listening on\""}},
    [PING_SILENT] = {"is listening but silent: its client connections are all taken, or it is "
                     "frozen, a standby or older than 0.17",
                     {"connections_taken", FREE_CONNECTIONS}},
    [PING_STRANGER] = {"takes a connection, but not as a replica does",
                       {"not_tigerbeetle", "check the port; if this is a proxy, check that the "
                                           "replica behind it is up"}},
    [PING_DOWN] = {"cannot be reached: ",
                   {"down", "start the replica, or check its address and any firewall between"}},
    [PING_UNRESOLVED] = {"has no address: ",
                         {"unresolved", "correct the name, or check this machine's DNS"}},
};

static void check_replica(struct doctor *doctor, size_t position)
{
    const struct replica *replica = &doctor->replicas.each[position];
    const struct ping *ping = &doctor->pings[position];
    char address[sizeof replica->host + 16];
    snprintf(address, sizeof address, strchr(replica->host, ':') != NULL ? "[%s]:%u" : "%s:%u",
             replica->host, replica->port);
    char release[RELEASE_TEXT_BYTES];
    struct error more = ping->cause;
    if (ping->release != 0) {
        error_set(&more, " (replica %" PRIu32 ", release %s, %.1f ms)", ping->index,
                  release_text(ping->release, release),
                  (double)ping->roundtrip_ns / (double)NS_PER_MS);
    }
    json_t *facts =
        findings_add(&doctor->findings, "replica",
                     ping->verdict == PING_ANSWERED ? NULL : &verdicts[ping->verdict].fault,
                     "%s %s%s", address, verdicts[ping->verdict].detail, more.message);
    json_object_set_new(facts, "address", json_string(address));
    if (ping->release != 0) {
        json_object_set_new(facts, "index", json_integer(ping->index));
        json_object_set_new(facts, "release", json_string(release));
        if (doctor->cluster_release == 0 || ping->release < doctor->cluster_release) {
            doctor->cluster_release = ping->release;
        }
    }
}

/* A replica does not tell how many there are, so a list that only lacks its end passes. */
static void check_order(struct doctor *doctor)
{
    static const struct fault misordered = {
        "wrong_order", "list every replica in TB_ADDRESSES, in the order of their own --addresses; "
                       "otherwise requests go astray and wait for a resend"};
    for (size_t i = 0; i < doctor->replicas.count; i++) {
        const struct ping *ping = &doctor->pings[i];
        if (ping->release != 0 && ping->index != i) {
            findings_add(&doctor->findings, "order", &misordered,
                         "entry %zu of TB_ADDRESSES should be replica %zu, but is replica %" PRIu32,
                         i + 1, i, ping->index);
            return;
        }
    }
    findings_add(&doctor->findings, "order", NULL, "each replica that answered is in its place");
}

static void check_cluster_id(struct doctor *doctor)
{
    size_t refusals = 0;
    for (size_t i = 0; i < doctor->replicas.count; i++) {
        refusals += doctor->pings[i].verdict == PING_WRONG_CLUSTER;
    }
    char id[U128_TEXT_BYTES];
    u128_format(doctor->settings->tb_cluster_id, id);
    if (refusals > 0) {
        findings_add(&doctor->findings, "cluster_id", &verdicts[PING_WRONG_CLUSTER].fault,
                     "%s is refused by %zu of %zu replicas", id, refusals, doctor->replicas.count);
    } else if (doctor->cluster_release != 0) {
        findings_add(&doctor->findings, "cluster_id", NULL, "%s", id);
    } else {
        findings_skip(&doctor->findings, "cluster_id", "no replica answered");
    }
}

static bool check_release(struct doctor *doctor)
{
    static const struct fault too_new = {
        "release_mismatch", "a cluster evicts any client newer than itself: set TB_CLIENT_LIBRARY "
                            "to a 0.17 libtb_client.so that is no newer, or upgrade the cluster"};
    if (doctor->library_release == 0) {
        findings_skip(&doctor->findings, "release", "the client library cannot be used");
        return false;
    }
    char cluster[RELEASE_TEXT_BYTES];
    char library[RELEASE_TEXT_BYTES];
    bool fits = doctor->library_release <= doctor->cluster_release;
    json_t *facts = findings_add(&doctor->findings, "release", fits ? NULL : &too_new,
                                 "the cluster runs %s and the client library is %s",
                                 release_text(doctor->cluster_release, cluster),
                                 release_text(doctor->library_release, library));
    json_object_set_new(facts, "cluster", json_string(cluster));
    json_object_set_new(facts, "library", json_string(library));
    return fits;
}

static void check_batch_limit(struct doctor *doctor)
{
    static const struct fault no_session = {
        "no_session", "a replica is up, but the cluster serves nothing without a quorum and a "
                      "primary that TB_ADDRESSES reaches: mend the failures above, check that the "
                      "list is whole, and read the replicas' logs"};
    struct error error;
    doctor->batch_max = trial_learn_batch_max(doctor->settings, &error);
    if (doctor->batch_max == 0) {
        findings_add(&doctor->findings, "session", &no_session, "%s", error.message);
        findings_skip(&doctor->findings, "batch_limit", "it needs a session");
        return;
    }
    findings_add(&doctor->findings, "session", NULL, "registered, and answered a lookup");
    json_t *facts = findings_add(
        &doctor->findings, "batch_limit", NULL, "%" PRIu32 " events a call%s", doctor->batch_max,
        doctor->batch_max == BATCH_MAX_DEVELOPMENT ? ", as with --development" : "");
    json_object_set_new(facts, "limit", json_integer(doctor->batch_max));
}

static void check_cluster(struct doctor *doctor)
{
    const struct settings *settings = doctor->settings;
    ping_replicas(&doctor->replicas, settings->tb_cluster_id, settings->connect_timeout_ms,
                  doctor->pings);
    for (size_t i = 0; i < doctor->replicas.count; i++) {
        check_replica(doctor, i);
    }
    check_cluster_id(doctor);
    if (doctor->cluster_release == 0) {
        findings_skip(&doctor->findings, "order", "no replica answered");
        findings_skip(&doctor->findings, "release", "no replica answered");
    } else {
        check_order(doctor);
        if (check_release(doctor)) {
            check_batch_limit(doctor);
            return;
        }
    }
    findings_skip(&doctor->findings, "session", "it would fail for the cause above");
    findings_skip(&doctor->findings, "batch_limit", "it needs a session");
}

static void check_budget(struct doctor *doctor, const char *check, uint64_t limit,
                         const char *whose, const struct fault *fault)
{
    const struct settings *settings = doctor->settings;
    uint64_t surge = (settings->instances * settings->surge_percent + 99) / 100;
    uint64_t needed =
        (settings->instances + surge) * CLIENTS_PER_INSTANCE + settings->other_clients;
    uint64_t room = limit > settings->other_clients ? limit - settings->other_clients : 0;
    json_t *facts =
        findings_add(&doctor->findings, check, needed <= limit ? NULL : fault,
                     "a deploy needs %" PRIu64 " of the %" PRIu64 " %s: 2 an instance, for %" PRIu64
                     " running and %" PRIu64 " starting, and %" PRIu64
                     " for other clients. At most %" PRIu64 " instances fit at once",
                     needed, limit, whose, settings->instances, surge, settings->other_clients,
                     room / CLIENTS_PER_INSTANCE);
    json_object_set_new(facts, "needed", json_integer((json_int_t)needed));
    json_object_set_new(facts, "limit", json_integer((json_int_t)limit));
}

static void check_budgets(struct doctor *doctor)
{
    static const struct fault sessions = {
        "over_session_budget",
        "past the limit, each new client evicts another: run fewer instances, replace fewer at a "
        "time (--surge-percent), or send other clients through lastro's NATIVE_ADDR"};
    static const struct fault connections = {
        "over_connection_budget",
        "past the limit, new clients hang: run fewer instances, replace fewer at a time "
        "(--surge-percent), or start the replicas without --development. If they have "
        "--limit-pipeline-requests=N, they take N + 8: pass that as --replica-connections"};
    check_budget(doctor, "sessions", SESSIONS_MAX, "that a cluster keeps", &sessions);
    if (doctor->settings->replica_connections != 0) {
        check_budget(doctor, "connections", doctor->settings->replica_connections,
                     "given as --replica-connections", &connections);
    } else if (doctor->batch_max == BATCH_MAX_DEVELOPMENT) {
        check_budget(doctor, "connections", CONNECTIONS_DEVELOPMENT,
                     "that a --development replica takes", &connections);
    } else {
        check_budget(doctor, "connections", CONNECTIONS_DEFAULT, "that a replica takes by default",
                     &connections);
    }
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    (void)error;
    struct doctor doctor = {.settings = settings};
    findings_init(&doctor.findings, settings->json);
    bool can_ping = check_processor(&doctor);
    if (check_io_uring(&doctor) && can_ping) {
        check_library(&doctor);
    } else {
        findings_skip(&doctor.findings, "library", "it cannot run on this machine");
    }
    if (check_addresses(&doctor) && can_ping) {
        check_cluster(&doctor);
    }
    check_budgets(&doctor);
    return findings_finish(&doctor.findings) ? EXIT_OK : EXIT_FAILED;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check this machine and a TigerBeetle cluster, and say how to fix what fails",
    .example = "TB_ADDRESSES=3000,3001,3002 lastro doctor --instances 4",
    .settings_groups = SETTINGS_CLUSTER | SETTINGS_DOCTOR | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
