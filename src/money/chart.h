/* The institution's own accounts, and every leg that a posting may have, each listed once. Records
 * and the ledger store these numbers: none can change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
/* X(constant, number, name). The ledger knows one as 99999100 plus its number: see ids.h. */
#define CHART_ACCOUNTS(X) \
    X(RESERVE, 1, "reserve") /* Electronic money. */ \
    X(SPI, 2, "spi") \
    X(STR, 3, "str") \
    X(TRANSIT, 4, "transit") \
    X(FEES, 5, "fees") \
    X(SPLIT_1, 6, "split_1") \
    X(SPLIT_2, 7, "split_2") \
    X(SPLIT_3, 8, "split_3") \
    X(SPLIT_4, 9, "split_4") \
    X(SPLIT_5, 10, "split_5") \
    X(SPLIT_6, 11, "split_6") \
    X(SUSPENSE, 12, "suspense") \
    X(BLOCKED, 30, "blocked") /* What MED blocks have taken. */ \
    X(CREDIT_LINE, 31, "credit_line") /* Below zero by what overdrafts have lent. */ \
    X(MIRROR, 13, "mirror") \
    X(MIRROR_CONTRA, 14, "mirror_contra") \
    X(ANCHOR, 15, "anchor") \
    X(ESCROW, 17, "escrow") /* Only ever the far side of a hold. */ \
    X(TREASURY, 20, "treasury") /* The institution's own money in the reserve. */ \
    X(SINK, 16, "sink")

/* X(constant, code, debit, credit, description). WALLET is the payment's own wallet, and
 * OTHER_WALLET the one that it pays. */
#define CHART_LEGS(X) \
    X(PIX_BACKING, 1001, RESERVE, SPI, "Pix received: backing") \
    X(PIX_OUT, 1002, WALLET, TRANSIT, "Pix sent") \
    X(PIX_RETURN_IN, 1003, TRANSIT, WALLET, "Return received for a Pix") \
    X(PIX_RETURN_OUT, 1004, WALLET, TRANSIT, "Pix returned") \
    X(PIX_RETURN_SUSPENSE, 1005, SUSPENSE, TRANSIT, "Pix returned from suspense") \
    X(PIX_RETURN_INSIDE, 1006, WALLET, OTHER_WALLET, "Pix returned between wallets") \
    X(PIX_SUSPENSE, 1015, TRANSIT, SUSPENSE, "Pix received: held in suspense") \
    X(PIX_IN, 1016, TRANSIT, WALLET, "Pix received") \
    X(PIX_UNBACKING, 1017, SPI, RESERVE, "Pix sent: backing") \
    X(PIX_FROM_RAIL, 1018, SPI, TRANSIT, "Pix received: from the rail") \
    X(PIX_TO_RAIL, 1019, TRANSIT, SPI, "Pix sent: to the rail") \
    \
    X(MED_CAUTION, 1022, WALLET, BLOCKED, "Cautionary block") \
    X(MED_CAUTION_OTHER, 1023, OTHER_WALLET, BLOCKED, "Cautionary block") \
    X(MED_BLOCK, 1024, WALLET, BLOCKED, "Fraud block") \
    X(MED_FILL, 1025, WALLET, BLOCKED, "Added to a block") \
    X(MED_FILL_OTHER, 1026, OTHER_WALLET, BLOCKED, "Added to a block") \
    X(MED_EXCESS, 1027, BLOCKED, WALLET, "Block reduced") \
    X(MED_RELEASE, 1028, BLOCKED, WALLET, "Block released") \
    X(MED_EXPIRY, 1029, BLOCKED, WALLET, "Block expired") \
    X(MED_UNBLOCK, 1030, BLOCKED, WALLET, "Unblocked to be returned") \
    X(MED_REFUND, 1031, WALLET, TRANSIT, "Pix refunded") \
    X(MED_REFUND_INSIDE, 1032, WALLET, OTHER_WALLET, "Pix refunded between wallets") \
    \
    X(TED_BACKING, 2001, RESERVE, STR, "TED received: backing") \
    X(TED_OUT, 2002, WALLET, TRANSIT, "TED sent") \
    X(TED_RETURN_IN, 2003, TRANSIT, WALLET, "Return received for a TED") \
    X(TED_RETURN_OUT, 2004, WALLET, TRANSIT, "TED returned") \
    X(TED_RETURN_SUSPENSE, 2005, SUSPENSE, TRANSIT, "TED returned from suspense") \
    X(TED_RETURN_INSIDE, 2006, WALLET, OTHER_WALLET, "TED returned between wallets") \
    X(TED_SUSPENSE, 2015, TRANSIT, SUSPENSE, "TED received: held in suspense") \
    X(TED_IN, 2016, TRANSIT, WALLET, "TED received") \
    X(TED_UNBACKING, 2017, STR, RESERVE, "TED sent: backing") \
    X(TED_FROM_RAIL, 2018, STR, TRANSIT, "TED received: from the rail") \
    X(TED_TO_RAIL, 2019, TRANSIT, STR, "TED sent: to the rail") \
    \
    X(INTERNAL, 3001, WALLET, OTHER_WALLET, "Transfer between wallets") \
    X(ESCROW_HOLD, 3002, WALLET, ESCROW, "Held in escrow") \
    X(ESCROW_CAPTURE, 3003, WALLET, OTHER_WALLET, "Escrow captured") \
    X(INTERNAL_RETURN, 3010, WALLET, OTHER_WALLET, "Transfer returned between wallets") \
    \
    X(OVERDRAFT_DRAW, 4001, CREDIT_LINE, WALLET, "Overdraft drawn") \
    X(OVERDRAFT_REPAY, 4002, WALLET, CREDIT_LINE, "Overdraft repaid") \
    X(OVERDRAFT_REPAY_OTHER, 4003, OTHER_WALLET, CREDIT_LINE, "Overdraft repaid") \
    \
    X(PIX_IN_FEE, 5050, WALLET, FEES, "Fee for a Pix received") \
    X(PIX_OUT_FEE, 5051, WALLET, FEES, "Fee for a Pix sent") \
    X(TED_IN_FEE, 5052, WALLET, FEES, "Fee for a TED received") \
    X(TED_OUT_FEE, 5053, WALLET, FEES, "Fee for a TED sent") \
    X(FEE_SPLIT_1, 5060, FEES, SPLIT_1, "Share of a fee") \
    X(FEE_SPLIT_2, 5061, FEES, SPLIT_2, "Share of a fee") \
    X(FEE_SPLIT_3, 5062, FEES, SPLIT_3, "Share of a fee") \
    X(FEE_SPLIT_4, 5063, FEES, SPLIT_4, "Share of a fee") \
    X(FEE_SPLIT_5, 5064, FEES, SPLIT_5, "Share of a fee") \
    X(FEE_SPLIT_6, 5065, FEES, SPLIT_6, "Share of a fee") \
    \
    X(SUSPENSE_ASSIGNED, 9001, SUSPENSE, WALLET, "Received: released from suspense") \
    X(FUNDING, 9002, RESERVE, TREASURY, "Funding of the reserve") \
    X(DEFUNDING, 9003, TREASURY, RESERVE, "Defunding of the reserve") \
    X(ADJUSTMENT, 9116, SINK, WALLET, "Adjustment") /* Or any account and the sink, either way. */ \
    X(OPENING_BALANCE, 9101, RESERVE, WALLET, "Opening balance") \
    X(ADOPTED_BALANCE, 9102, RESERVE, WALLET, "Balance at the cut-over") \
    \
    X(MIRROR_IN, 6001, MIRROR, MIRROR_CONTRA, "Mirror of money received") \
    X(MIRROR_OUT, 6002, MIRROR_CONTRA, MIRROR, "Mirror of money sent")

#define CHART_ACCOUNT_CONSTANT(constant, number, name) CHART_##constant = -(number),
#define CHART_LEG_CONSTANT(constant, code, ...) CODE_##constant = (code),

/* Negative, so that one number can name either one of these or a wallet, by its serial. */
enum chart_account { CHART_ACCOUNTS(CHART_ACCOUNT_CONSTANT) CHART_WALLET = 1, CHART_OTHER_WALLET };
enum chart_code { CHART_LEGS(CHART_LEG_CONSTANT) };
/* clang-format on */

enum { CHART_ACCOUNTS_MAX = 64, CHART_SPLIT_COUNT = 6 };

struct chart_leg {
    enum chart_account debit, credit;
    const char *description; /* NULL for a code that is not in the table. */
};

struct chart_leg chart_find_leg(uint32_t code);

/* NULL unless it is one of the institution's own. */
const char *chart_account_name(int64_t account);

/* As the books name any account: all wallets are one there. */
const char *chart_book_name(int64_t account);

/* The legs that differ between Pix and TED. */
struct chart_rail {
    enum chart_code backing, from_rail, in, suspense, in_fee;
    enum chart_code out, out_fee, to_rail, unbacking;
};

extern const struct chart_rail chart_pix, chart_ted;
