/* What the operator charges, and how each fee is shared out. */
#pragma once

#include "base/settings.h"
#include "money/chart.h"

struct fee {
    int64_t fixed;
    uint32_t basis_points;
};

struct fees {
    struct fee pix_in, pix_out, ted_in, ted_out;
    uint32_t split_basis_points[CHART_SPLIT_COUNT];
};

bool fees_read(struct fees *fees, const struct settings *settings, struct error *error);

/* A whole number of centavos. */
int64_t fee_of(const struct fee *fee, int64_t amount);
