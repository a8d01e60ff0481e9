/* The ids that SPI knows a Pix by: E for a payment and D for a return, then the agent's ISPB, the
 * minute in UTC and eleven letters or digits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { END_TO_END_BYTES = 33, END_TO_END_PAYMENT = 'E', END_TO_END_RETURN = 'D' };

/* Whether it is well formed and has this prefix. Gives its minute, as nanoseconds since the epoch,
 * or 0 for one before that. A year past 2199 is not well formed. */
bool end_to_end_parse(const char *text, char prefix, uint64_t *wall_ns);

/* The tail is `unique` in base 62, so different values give different ids. */
void end_to_end_make(char prefix, const char *ispb, uint64_t wall_ns, uint64_t unique,
                     char text[static END_TO_END_BYTES]);
