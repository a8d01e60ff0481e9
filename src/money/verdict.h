/* The rail's word on a payment that we sent: payment.accepted, .settled and .rejected. */
#pragma once

#include "money/flow.h"

void verdict_add_handlers(struct inbox *inbox, struct money *money);
