/* A run's report: one JSON object, which is also what the text is printed from. */
#pragma once

#include <jansson.h>

#include "cli/bench/load.h"

/* Each returns a new reference. */
json_t *bench_report_figures(const struct bench_load *load, const struct bench_figures *figures);
json_t *bench_report_audit(const struct bench_audit *audit);

void bench_report_print(json_t *report, bool as_json);
