/* How a Pix was started: by account, by key or from a BR Code. That decides its local instrument,
 * and which of a key and a txid it has. */
#pragma once

#include "brazil/brcode.h"
#include "brazil/end_to_end.h"
#include "money/party.h"

enum { TXID_BYTES = 36, BRCODE_URL_BYTES = 100 };

enum instrument { INSTRUMENT_MANU, INSTRUMENT_DICT, INSTRUMENT_QRES, INSTRUMENT_QRDN };

/* In wire forms. What it lacks is empty or zero. */
struct initiation {
    enum instrument instrument;
    char key[PIX_KEY_BYTES];
    char url[BRCODE_URL_BYTES]; /* Of a dynamic code, which has a key and txid once fetched. */
    char txid[TXID_BYTES];
    int64_t amount; /* What the code fixes. */
};

/* What the connector found for a key or a dynamic code. */
struct key_finding {
    char key[PIX_KEY_BYTES];
    char end_to_end_id[END_TO_END_BYTES];
    char txid[TXID_BYTES];
    int64_t amount;
    struct party creditor;
};

static inline bool initiation_has_key(const struct initiation *initiation)
{
    return initiation->instrument != INSTRUMENT_MANU;
}

/* Decodes the member `name`, or denies with one of brcode_decode()'s codes. */
bool initiation_decode(struct brcode *code, const struct fields *fields, const char *name);

/* False if the code has nothing to pay, or a key or txid that no payment can carry. */
bool initiation_of_code(struct initiation *initiation, const struct brcode *code,
                        struct denial *denial);

/* From a request's pix_key or brcode, instrument and txid, all of which may be absent. */
bool initiation_read(struct initiation *initiation, const struct fields *fields);

/* That the request's instrument and txid, if it states them, are this initiation's. */
bool initiation_check_claims(const struct initiation *initiation, const struct fields *fields);

/* To and from the details of a payment or a look-up. The amount is not among them. */
void initiation_describe(const struct initiation *initiation, json_t *details);
void initiation_recall(struct initiation *initiation, const json_t *details);

/* From key.resolved, where the key is called "key". The creditor's name stays the message's. */
bool key_finding_read(struct key_finding *finding, const struct fields *fields);

/* Checks that the finding is about this key, and takes from it what a dynamic code lacked. */
bool initiation_complete(struct initiation *initiation, const struct key_finding *finding,
                         struct denial *denial);

/* Settles `*amount`, which is what the payer stated or zero, against what the code fixes. */
bool initiation_fix_amount(const struct initiation *initiation, int64_t *amount,
                           struct denial *denial);
