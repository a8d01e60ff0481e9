/* When a TED may go. */
#pragma once

#include "money/desk.h"

/* The first instant, from `wall_ns` on, within the hours of a business day. */
uint64_t hours_next_for_ted(struct desk *desk, uint64_t wall_ns);
