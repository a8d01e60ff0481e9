#include "base/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/memory.h"

enum { EDGES_MAX = 16 };

struct metric_kind {
    const char *type;
    uint64_t unit; /* Observed values per shown unit. */
    size_t edge_count;
    uint64_t edges[EDGES_MAX];
};

static const struct metric_kind counter = {.type = "counter"};
static const struct metric_kind gauge = {.type = "gauge"};
static const struct metric_kind durations = {
    .type = "histogram",
    .unit = NS_PER_MS,
    .edge_count = 15,
    .edges = {NS_PER_MS / 4, NS_PER_MS / 2, NS_PER_MS, 2 * NS_PER_MS, 5 * NS_PER_MS, 10 * NS_PER_MS,
              25 * NS_PER_MS, 50 * NS_PER_MS, 100 * NS_PER_MS, 250 * NS_PER_MS, 600 * NS_PER_MS,
              1000 * NS_PER_MS, 1500 * NS_PER_MS, 3000 * NS_PER_MS, 10000 * NS_PER_MS},
};
static const struct metric_kind sizes = {
    .type = "histogram",
    .unit = 1,
    .edge_count = 14,
    .edges = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192},
};

struct metric {
    struct metric *next; /* Series of one name are neighbours, as the format requires. */
    const struct metric_kind *kind;
    const char *name;
    const char *help;
    char *labels;
    _Atomic int64_t value; /* For a histogram, its sum. */
    _Atomic uint64_t buckets[EDGES_MAX + 1];
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct metric *registry;

static struct metric *find_or_add(const struct metric_kind *kind, const char *name,
                                  const char *help, const char *labels)
{
    labels = labels != NULL ? labels : "";
    pthread_mutex_lock(&registry_lock);
    struct metric **place = &registry;
    while (*place != NULL && strcmp((*place)->name, name) != 0) {
        place = &(*place)->next;
    }
    struct metric *metric = NULL;
    for (; *place != NULL && strcmp((*place)->name, name) == 0; place = &(*place)->next) {
        if (strcmp((*place)->labels, labels) == 0) {
            metric = *place;
        }
    }
    if (metric == NULL) {
        metric = memory_allocate_zeroed(1, sizeof *metric);
        metric->next = *place;
        metric->kind = kind;
        metric->name = name;
        metric->help = help;
        metric->labels = memory_copy_text(labels);
        *place = metric;
    }
    pthread_mutex_unlock(&registry_lock);
    return metric;
}

struct metric *metrics_counter(const char *name, const char *help, const char *labels)
{
    return find_or_add(&counter, name, help, labels);
}

struct metric *metrics_gauge(const char *name, const char *help, const char *labels)
{
    return find_or_add(&gauge, name, help, labels);
}

struct metric *metrics_durations(const char *name, const char *help, const char *labels)
{
    return find_or_add(&durations, name, help, labels);
}

struct metric *metrics_sizes(const char *name, const char *help, const char *labels)
{
    return find_or_add(&sizes, name, help, labels);
}

void metric_add(struct metric *metric, int64_t amount)
{
    atomic_fetch_add_explicit(&metric->value, amount, memory_order_relaxed);
}

void metric_set(struct metric *metric, int64_t value)
{
    atomic_store_explicit(&metric->value, value, memory_order_relaxed);
}

void metric_observe(struct metric *metric, uint64_t value)
{
    size_t bucket = 0;
    while (bucket < metric->kind->edge_count && value > metric->kind->edges[bucket]) {
        bucket++;
    }
    atomic_fetch_add_explicit(&metric->buckets[bucket], 1, memory_order_relaxed);
    /* The sum is kept in thousandths of the shown unit: nanoseconds would overflow in weeks. */
    uint64_t unit = metric->kind->unit;
    metric_add(metric, (int64_t)(unit == 1 ? value * 1000 : value / (NS_PER_MS / 1000)));
}

int64_t metric_value(const struct metric *metric)
{
    return atomic_load_explicit(&metric->value, memory_order_relaxed);
}

static void render_name(struct buffer *out, const struct metric *metric, const char *suffix)
{
    bool labelled = metric->labels[0] != '\0';
    buffer_format(out, "%s%s%s%s%s ", metric->name, suffix, labelled ? "{" : "", metric->labels,
                  labelled ? "}" : "");
}

static void render_histogram(struct buffer *out, const struct metric *metric)
{
    const struct metric_kind *kind = metric->kind;
    uint64_t count = 0;
    for (size_t i = 0; i <= kind->edge_count; i++) {
        count += atomic_load_explicit(&metric->buckets[i], memory_order_relaxed);
        buffer_format(out, "%s_bucket{%s%sle=\"", metric->name, metric->labels,
                      metric->labels[0] != '\0' ? "," : "");
        if (i < kind->edge_count) {
            buffer_format(out, "%g", (double)kind->edges[i] / (double)kind->unit);
        } else {
            buffer_append_text(out, "+Inf");
        }
        buffer_format(out, "\"} %" PRIu64 "\n", count);
    }
    render_name(out, metric, "_sum");
    buffer_format(out, "%.3f\n", (double)metric_value(metric) / 1000);
    render_name(out, metric, "_count");
    buffer_format(out, "%" PRIu64 "\n", count);
}

void metrics_render(struct buffer *out)
{
    pthread_mutex_lock(&registry_lock);
    const char *family = "";
    for (const struct metric *metric = registry; metric != NULL; metric = metric->next) {
        if (strcmp(family, metric->name) != 0) {
            family = metric->name;
            buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", family, metric->help, family,
                          metric->kind->type);
        }
        if (metric->kind->edge_count > 0) {
            render_histogram(out, metric);
        } else {
            render_name(out, metric, "");
            buffer_format(out, "%" PRId64 "\n", metric_value(metric));
        }
    }
    pthread_mutex_unlock(&registry_lock);
}
