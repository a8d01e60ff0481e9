#include "base/log.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"

static const char *const level_names[] = {"debug", "info", "warning", "error", "off"};
static enum log_level lowest_level = LOG_INFO;

bool log_set_level(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            lowest_level = (enum log_level)i;
            return true;
        }
    }
    return false;
}

static json_t *time_now(void)
{
    uint64_t now_ns = clock_wall_ns();
    time_t seconds = (time_t)(now_ns / NS_PER_S);
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    return json_sprintf("%s.%03uZ", text, (unsigned)(now_ns % NS_PER_S / NS_PER_MS));
}

static json_t *field_value(const struct log_field *field)
{
    if (field->text == NULL) {
        return json_integer((json_int_t)field->number);
    }
    json_t *text = json_string(field->text);
    return text != NULL ? text : json_string("(not UTF-8)");
}

void log_write(enum log_level level, const char *event, const struct log_field *fields)
{
    if (level < lowest_level) {
        return;
    }
    json_t *line =
        json_pack("{so ss ss}", "time", time_now(), "level", level_names[level], "event", event);
    for (; fields != NULL && fields->key != NULL; fields++) {
        json_object_set_new(line, fields->key, field_value(fields));
    }
    char *text = json_dumps(line, JSON_COMPACT);
    fprintf(stderr, "%s\n", text);
    free(text);
    json_decref(line);
}
