#include "events/subjects.h"

#include "events/broker.h"

static char *copy(struct subjects *subjects, const char *text, const char *suffix)
{
    char *joined = arena_allocate(&subjects->arena, strlen(text) + strlen(suffix) + 1);
    stpcpy(stpcpy(joined, text), suffix);
    return joined;
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text);
    if (length < strlen(suffix) || strcmp(text + length - strlen(suffix), suffix) != 0) {
        return false;
    }
    text[length - strlen(suffix)] = '\0';
    return true;
}

static bool covers(const char *filter, const char *subject)
{
    size_t length = strlen(filter);
    return strncmp(filter, subject, filter[length - 1] == '>' ? length - 1 : length + 1) == 0;
}

/* A stream's subjects may not overlap. */
static void add_filter(struct subjects *subjects, const char *filter)
{
    for (int i = 0; i < subjects->filter_count; i++) {
        if (covers(subjects->filters[i], filter)) {
            return;
        }
    }
    int kept = 0;
    for (int i = 0; i < subjects->filter_count; i++) {
        if (!covers(filter, subjects->filters[i])) {
            subjects->filters[kept++] = subjects->filters[i];
        }
    }
    subjects->filters[kept] = filter;
    subjects->filter_count = kept + 1;
}

static bool add_rule(struct subjects *subjects, char *text, struct error *error)
{
    struct subject_rule *rule = &subjects->rules[subjects->rule_count++];
    char *subject = strchr(text, '=');
    if (subject != NULL) {
        *subject++ = '\0';
        *rule = (struct subject_rule){.type = text, .is_prefix = cut_suffix(text, "*")};
    } else {
        *rule = (struct subject_rule){.type = "", .is_prefix = true};
        subject = text;
    }
    rule->subject = subject;
    rule->appends_type = cut_suffix(subject, ".{type}");
    if (!broker_subject_is_valid(subject)) {
        return error_set(error,
                         "\"%s\" is not a subject: it is words joined by dots, with no "
                         "wildcards, and only the last word may be {type}",
                         subject);
    }
    add_filter(subjects, copy(subjects, subject, rule->appends_type ? ".>" : ""));
    return true;
}

bool subjects_parse(struct subjects *subjects, const char *text, struct error *error)
{
    char *rest = copy(subjects, text, "");
    bool complete = false;
    for (char *each; (each = strtok_r(rest, ", ", &rest)) != NULL;) {
        if (complete || subjects->rule_count == SUBJECT_RULES_MAX) {
            return error_set(
                error, "there may be %d rules, and only the last has no TYPE=", SUBJECT_RULES_MAX);
        }
        complete = strchr(each, '=') == NULL;
        if (!add_rule(subjects, each, error)) {
            return false;
        }
    }
    return complete || error_set(error, "the last rule must be a subject for every other type, "
                                        "such as lastro.events.{type}");
}

void subjects_release(struct subjects *subjects)
{
    arena_release(&subjects->arena);
}

int subjects_choose(const struct subjects *subjects, const char *type,
                    char subject[static SUBJECT_TEXT_BYTES])
{
    const struct subject_rule *rule = subjects->rules;
    while (strncmp(rule->type, type, strlen(rule->type) + !rule->is_prefix) != 0) {
        rule++;
    }
    char *end = stpcpy(subject, rule->subject);
    if (rule->appends_type) {
        *end++ = '.';
        *stpncpy(end, type, (size_t)(subject + SUBJECT_TEXT_BYTES - 1 - end)) = '\0';
    }
    return (int)(rule - subjects->rules);
}
