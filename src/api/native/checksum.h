/* The checksum of TigerBeetle's messages: the AEGIS-128L tag of the bytes as associated data,
 * under a zero key and nonce. It detects corruption and authenticates nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/u128.h"

/* Whether this processor has the AES instructions that native_checksum() needs. */
bool native_checksum_is_supported(void);

/* `bytes` may have any alignment. */
u128 native_checksum(const void *bytes, size_t size);
