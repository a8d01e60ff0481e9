/* Finds things in the compiled schemas of proto/, which are built into the binary. None of those
 * files imports another, so each stands alone. */
#pragma once

#include "api/grpc/wire.h"

/* Each sets `file` to a serialized FileDescriptorProto, or returns false. */
bool descriptors_find_file(const char *name, struct wire *file);
bool descriptors_find_symbol(const char *full_name, struct wire *file);
