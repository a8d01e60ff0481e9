/* pix.notice: the rail asks, before it settles, whether a Pix would be taken. The answer is a
 * rail.notice_answer event, the same however often it is asked. No money moves or is promised. */
#pragma once

#include "money/flow.h"

void notice_add_handler(struct inbox *inbox, struct money *money);
