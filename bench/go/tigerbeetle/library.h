/* The part of libtb_client.so's interface that client.go calls. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

struct handle {
    uint64_t private_words[4];
};

struct packet {
    uintptr_t context;
    uintptr_t events;
    uint32_t size;
    uint16_t tag;
    uint8_t operation;
    uint8_t status;
    uint8_t private_bytes[64];
};

int tb_client_init(struct handle *handle, const uint8_t cluster[16], const char *addresses,
                   uint32_t length, uintptr_t context, void *callback);
int tb_client_submit(struct handle *handle, struct packet *packet);

/* In client.go. */
void completed(uintptr_t context, struct packet *packet, uint64_t timestamp, void *reply,
               uint32_t size);
