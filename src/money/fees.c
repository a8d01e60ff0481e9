#include "money/fees.h"

#include <string.h>

#include "brazil/amount.h"

enum { WHOLE_BASIS_POINTS = 10000, TERM_BYTES = 32 };

/* Takes "0.50", or a percentage such as "1.25%" or "10%", up to the next separator. */
static bool take_term(const char **text, char separator, struct fee *fee)
{
    const char *start = *text + strspn(*text, " ");
    const char *end = strchrnul(start, separator);
    *text = *end == separator ? end + 1 : NULL;
    while (end > start && end[-1] == ' ') {
        end--;
    }
    bool is_share = end > start && end[-1] == '%';
    int length = (int)(end - start) - is_share;
    const char *dot = memchr(start, '.', (size_t)length);
    const char *padding = dot == NULL ? ".00" : dot == start + length - 2 ? "0" : "";
    char term[TERM_BYTES];
    int64_t units = 0;
    if (snprintf(term, sizeof term, "%.*s%s", length, start, is_share ? padding : "") >=
            TERM_BYTES ||
        !amount_parse(term, &units) || (is_share && units / 100 > WHOLE_BASIS_POINTS)) {
        return false;
    }
    fee->fixed += is_share ? 0 : units;
    fee->basis_points += is_share ? (uint32_t)(units / 100) : 0;
    return fee->basis_points <= WHOLE_BASIS_POINTS && fee->fixed <= AMOUNT_UNITS_MAX;
}

static bool read_fee(struct fee *fee, const char *name, const char *text, struct error *error)
{
    while (text != NULL) {
        if (!take_term(&text, '+', fee)) {
            return error_set(error,
                             "%s must be reais with two decimals, a percentage or their sum, "
                             "such as 0.50, 1.25%% or 0.50+1%%",
                             name);
        }
    }
    return true;
}

static bool read_splits(struct fees *fees, const char *text, struct error *error)
{
    struct fee sum = {0};
    for (size_t i = 0; text != NULL; i++) {
        uint32_t before = sum.basis_points;
        if (i == CHART_SPLIT_COUNT || !take_term(&text, ',', &sum) || sum.fixed != 0) {
            return error_set(error, "FEE_SPLITS must be up to six percentages that add up to 100%% "
                                    "or less, such as 10%%,2.5%%");
        }
        fees->split_basis_points[i] = sum.basis_points - before;
    }
    return true;
}

bool fees_read(struct fees *fees, const struct settings *settings, struct error *error)
{
    *fees = (struct fees){0};
    return read_fee(&fees->pix_in, "PIX_IN_FEE", settings->pix_in_fee, error) &&
           read_fee(&fees->pix_out, "PIX_OUT_FEE", settings->pix_out_fee, error) &&
           read_fee(&fees->ted_in, "TED_IN_FEE", settings->ted_in_fee, error) &&
           read_fee(&fees->ted_out, "TED_OUT_FEE", settings->ted_out_fee, error) &&
           read_splits(fees, settings->fee_splits, error);
}

int64_t fee_of(const struct fee *fee, int64_t amount)
{
    return fee->fixed + amount_share(amount, fee->basis_points);
}
