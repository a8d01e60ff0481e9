/* Which NATS subject an event type is published to. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { SUBJECT_RULES_MAX = 32, SUBJECT_TEXT_BYTES = 400 };

/* Zero it first. */
struct subjects {
    struct subject_rule {
        const char *type;
        bool is_prefix;
        const char *subject;
        bool appends_type;
    } rules[SUBJECT_RULES_MAX];
    int rule_count;
    const char *filters[SUBJECT_RULES_MAX]; /* What a stream must take to hold them all. */
    int filter_count;
    struct arena arena;
};

/* Reads rules such as "order.*=shop.orders, lastro.events.{type}". The first that fits a type
 * holds, and the last, which has no type, fits all. Release them even on failure. */
bool subjects_parse(struct subjects *subjects, const char *text, struct error *error);

void subjects_release(struct subjects *subjects);

/* Writes the subject, and returns the index of the rule that gave it. */
int subjects_choose(const struct subjects *subjects, const char *type,
                    char subject[static SUBJECT_TEXT_BYTES]);
