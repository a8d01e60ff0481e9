#include "cli/doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>

void findings_init(struct findings *findings, bool as_json)
{
    *findings = (struct findings){.as_json = as_json, .checks = json_array()};
}

static json_t *record(struct findings *findings, const char *check, const char *status,
                      const char *detail)
{
    if (!findings->as_json) {
        printf("%-8s%-13s%s\n", status, check, detail);
    }
    /* A detail may quote a setting, which need not be UTF-8. */
    json_t *text = json_string(detail);
    json_t *entry = json_pack("{ssssso}", "check", check, "status", status, "detail",
                              text != NULL ? text : json_string("a setting is not UTF-8"));
    json_array_append_new(findings->checks, entry);
    return entry;
}

json_t *findings_add(struct findings *findings, const char *check, const struct fault *fault,
                     const char *format, ...)
{
    char detail[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    json_t *entry = record(findings, check, fault != NULL ? "failed" : "ok", detail);
    if (fault != NULL) {
        findings->failures++;
        json_object_set_new(entry, "code", json_string(fault->code));
        json_object_set_new(entry, "remedy", json_string(fault->remedy));
        if (!findings->as_json) {
            printf("%21sFix: %s\n", "", fault->remedy);
        }
    }
    return entry;
}

void findings_skip(struct findings *findings, const char *check, const char *why)
{
    record(findings, check, "skipped", why);
}

bool findings_finish(struct findings *findings)
{
    bool passed = findings->failures == 0;
    if (findings->as_json) {
        json_t *report = json_pack("{sbsO}", "ok", passed, "checks", findings->checks);
        json_dumpf(report, stdout, 0);
        putchar('\n');
        json_decref(report);
    } else if (passed) {
        puts("\nEvery check passed.");
    } else {
        printf("\n%u %s failed.\n", findings->failures,
               findings->failures == 1 ? "check" : "checks");
    }
    json_decref(findings->checks);
    return passed;
}
