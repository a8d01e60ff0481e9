/* `rail.echo`, the connector's check that lastro hears it. The effect is a `rail.echoed` event. */
#pragma once

#include "events/inbox.h"

extern const struct inbox_handler echo_handler;
