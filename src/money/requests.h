/* Which requests may still go to the rail: payment_request, transfer_request and rail.inquiry.
 * None goes out for a payment that has ended or has its verdict, and all wait while the books are
 * halted. */
#pragma once

#include "events/screen.h"
#include "money/money.h"

struct event_screen requests_screen(struct money *money);
