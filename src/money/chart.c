#include "money/chart.h"

#include <stddef.h>

/* As cases of a switch, two rows with one number do not compile. */

struct chart_leg chart_find_leg(uint32_t code)
{
#define LEG_CASE(constant, number, debit, credit, description)                                     \
    case number:                                                                                   \
        return (struct chart_leg){CHART_##debit, CHART_##credit, description};
    switch (code) {
        CHART_LEGS(LEG_CASE)
    default:
        return (struct chart_leg){.description = NULL};
    }
}

const char *chart_account_name(int64_t account)
{
#define ACCOUNT_CASE(constant, number, name)                                                       \
    case CHART_##constant:                                                                         \
        return name;
    switch (account) {
        CHART_ACCOUNTS(ACCOUNT_CASE)
    default:
        return NULL;
    }
}

const char *chart_book_name(int64_t account)
{
    return account >= 0 ? "wallets" : chart_account_name(account);
}

const struct chart_rail chart_pix = {
    CODE_PIX_BACKING, CODE_PIX_FROM_RAIL, CODE_PIX_IN,      CODE_PIX_SUSPENSE,  CODE_PIX_IN_FEE,
    CODE_PIX_OUT,     CODE_PIX_OUT_FEE,   CODE_PIX_TO_RAIL, CODE_PIX_UNBACKING,
};

const struct chart_rail chart_ted = {
    CODE_TED_BACKING, CODE_TED_FROM_RAIL, CODE_TED_IN,      CODE_TED_SUSPENSE,  CODE_TED_IN_FEE,
    CODE_TED_OUT,     CODE_TED_OUT_FEE,   CODE_TED_TO_RAIL, CODE_TED_UNBACKING,
};
