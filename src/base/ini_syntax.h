/* How inih reads every file of ours. Its options are global, so they are set in one place. */
#pragma once

#include <ini.h>

/* Call it before parsing. */
static inline void ini_syntax_set(void)
{
    static char comment_marks[] = ";#";
    ini_inline_comment_prefixes = comment_marks;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_max_line = 4096;
}
