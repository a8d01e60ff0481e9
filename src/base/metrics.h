/* The process's Prometheus metrics. Safe from any thread.
 *
 * Look a series up once and keep the pointer, which lives as long as the process. The same name
 * and labels give the same series. `name` and `help` are static; `labels` is copied and is
 * either NULL or already in exposition form, such as `lane="bulk"`. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct metric;

struct metric *metrics_counter(const char *name, const char *help, const char *labels);
struct metric *metrics_gauge(const char *name, const char *help, const char *labels);

/* A histogram that observes nanoseconds and shows milliseconds. */
struct metric *metrics_durations(const char *name, const char *help, const char *labels);

/* A histogram of counts, such as batch sizes. */
struct metric *metrics_sizes(const char *name, const char *help, const char *labels);

void metric_add(struct metric *metric, int64_t amount);
void metric_set(struct metric *metric, int64_t value);
void metric_observe(struct metric *metric, uint64_t value);

/* A counter's or gauge's value. */
int64_t metric_value(const struct metric *metric);

/* Appends every series in the text exposition format. */
void metrics_render(struct buffer *out);
