/* Assertions catch bugs, never bad input, and stay on in release builds. */
#pragma once

#define ASSERT(condition) ((condition) ? (void)0 : assert_failed(#condition, __FILE__, __LINE__))

/* Logs the failed condition and aborts. */
_Noreturn void assert_failed(const char *condition, const char *file, int line);
