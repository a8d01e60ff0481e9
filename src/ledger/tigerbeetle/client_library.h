/* libtb_client, loaded at run time so that an operator can match it to the cluster's release.
 * Its C interface is the same across 0.17.x.
 *
 * The library aborts the process on misuse. It must never see a call from inside one of its own
 * callbacks, a query without exactly one filter, a kernel that refuses io_uring, or a process that
 * has no descriptor left for a socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Both stay at one address for as long as the library has them. */
struct tb_client {
    uint64_t opaque[4];
};

struct tb_packet {
    void *user_data;
    const void *data;
    uint32_t data_size;
    uint16_t user_tag;
    uint8_t operation;
    uint8_t status;
    uint8_t opaque[64];
};

/* The statuses from EVICTED to SHUTDOWN go to queued and sent packets alike, so they prove
 * nothing about the outcome. The other failures are decided before sending. */
enum tb_packet_status {
    TB_PACKET_OK = 0,
    TB_PACKET_TOO_MUCH_DATA = 1,
    TB_PACKET_EVICTED = 2,
    TB_PACKET_RELEASE_TOO_LOW = 3,
    TB_PACKET_RELEASE_TOO_HIGH = 4,
    TB_PACKET_SHUTDOWN = 5,
};

enum tb_log_level { TB_LOG_ERROR = 0, TB_LOG_WARNING = 1 };

/* Both run on the client's own thread. `result` is valid only during the call. */
typedef void tb_completion(uintptr_t context, struct tb_packet *packet, uint64_t timestamp,
                           const uint8_t *result, uint32_t result_size);
typedef void tb_log(int level, const char *message, uint32_t length);

/* Each returns zero on success. `submit` and `deinit` fail once the client has been evicted. */
struct client_library {
    int (*init)(struct tb_client *client, const void *cluster_id, const char *addresses,
                uint32_t addresses_length, uintptr_t context, tb_completion *completion);
    int (*submit)(struct tb_client *client, struct tb_packet *packet);
    int (*deinit)(struct tb_client *client);
    int (*register_log_callback)(tb_log *log, bool debug);
};

/* Loads `path`, or with NULL the copy beside the executable. It stays loaded. */
bool client_library_load(struct client_library *library, const char *path, struct error *error);
