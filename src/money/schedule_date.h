/* The date that a request gives for its payment, and which dates are allowed. */
#pragma once

#include "money/desk.h"
#include "money/fields.h"

/* What a request asks for. Zeroed, it is now. */
struct schedule_date {
    bool is_given;
    bool is_impossible; /* Such as 30 February. `day` is then the first after it. */
    int32_t day;
};

/* From "scheduled_for", which is optional. */
bool schedule_date_read(struct schedule_date *date, const struct fields *fields);

/* Checks the date of a new payment and, unless it means now, adds it to these details. */
bool schedule_date_note(struct desk *desk, const struct schedule_date *date, enum payment_kind kind,
                        json_t *details, struct denial *denial);

/* Whether the request for this payment meant a later day. */
bool schedule_date_was_later(const struct schedule_date *date, const struct payment *payment);
