/* The doctor's report: one finding a check, as text while the checks run or as JSON at the end. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct findings {
    bool as_json;
    unsigned failures;
    json_t *checks;
};

/* Why a check failed: a stable snake_case word, and what to do about it. */
struct fault {
    const char *code;
    const char *remedy;
};

void findings_init(struct findings *findings, bool as_json);

/* A pass if `fault` is NULL. Returns the check's JSON object, which the findings own, for facts to
 * be added to. */
__attribute__((format(printf, 4, 5))) json_t *findings_add(struct findings *findings,
                                                           const char *check,
                                                           const struct fault *fault,
                                                           const char *format, ...);

/* For a check that an earlier failure leaves without what it needs. */
void findings_skip(struct findings *findings, const char *check, const char *why);

/* Prints the rest and releases the findings. True if no check failed. */
bool findings_finish(struct findings *findings);
