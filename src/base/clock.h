/* The two clocks, in nanoseconds. */
#pragma once

#include <stdint.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (3600 * NS_PER_S)
#define NS_PER_DAY (24 * NS_PER_HOUR)

/* A time that never comes. */
#define CLOCK_NEVER UINT64_MAX

/* For deadlines and durations. Never goes back. */
uint64_t clock_monotonic_ns(void);

/* Since the Unix epoch. May jump. */
uint64_t clock_wall_ns(void);
