#include "money/initiation.h"

#include "base/json.h"
#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/ascii.h"

static const struct {
    const char *name;
    size_t txid_length_min, txid_length_max;
    const char *txid_rule;
} instruments[] = {
    [INSTRUMENT_MANU] = {"MANU", 0, 0, "has no txid"},
    [INSTRUMENT_DICT] = {"DICT", 0, 0, "has no txid"},
    [INSTRUMENT_QRES] = {"QRES", 0, BRCODE_TXID_MAX, "takes a txid of up to 25 characters"},
    [INSTRUMENT_QRDN] = {"QRDN", 26, TXID_BYTES - 1, "needs a txid of 26 to 35 characters"},
};

/* "***" is how a code says that it has none. */
static const char *txid_read(const char *text, char *txid)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length])) {
        length++;
    }
    if ((text[length] != '\0' && strcmp(text, "***") != 0) || length >= TXID_BYTES) {
        return "must be up to 35 letters and digits";
    }
    *stpncpy(txid, text, length) = '\0';
    return NULL;
}

static bool take_from_code(const char *text, const char *(*read)(const char *text, char *wire),
                           char *wire, const char *what, struct denial *denial)
{
    const char *complaint = read(text, wire);
    return complaint == NULL ||
           deny(denial, 422, "brcode_not_payable", "the code's %s %s", what, complaint);
}

bool initiation_decode(struct brcode *code, const struct fields *fields, const char *name)
{
    /* Not fields_text(), except to refuse: what is pasted often ends in a line break. */
    const char *text = json_string_value(fields_get(fields, name));
    if (text == NULL) {
        fields_text(fields, name, REQUIRED, BRCODE_LENGTH_MAX, &text);
        return false;
    }
    struct error error;
    const char *refusal = brcode_decode(text, code, &error);
    return refusal == NULL || deny(fields->denial, 422, refusal, "%.200s", error.message);
}

bool initiation_of_code(struct initiation *initiation, const struct brcode *code,
                        struct denial *denial)
{
    if (code->kind == BRCODE_DYNAMIC) {
        *initiation = (struct initiation){.instrument = INSTRUMENT_QRDN};
        memccpy(initiation->url, code->url, '\0', sizeof initiation->url - 1);
        return true;
    }
    if (code->kind == BRCODE_STATIC) {
        *initiation = (struct initiation){INSTRUMENT_QRES, .amount = code->amount_units};
        return take_from_code(code->key, pix_key_read, initiation->key, "key", denial) &&
               take_from_code(code->txid, txid_read, initiation->txid, "txid", denial);
    }
    return deny(denial, 422, "brcode_not_payable",
                "the code only offers a recurrence, and has nothing to pay");
}

static bool find_instrument(const char *name, enum instrument *instrument)
{
    for (enum instrument each = 0; name != NULL && each < COUNT_OF(instruments); each++) {
        if (strcmp(instruments[each].name, name) == 0) {
            *instrument = each;
            return true;
        }
    }
    return false;
}

/* Leaves `*instrument` alone if none is stated. */
static bool read_claims(const struct fields *fields, enum instrument *instrument, char *txid)
{
    const json_t *given = fields_get(fields, "instrument");
    return (given == NULL || find_instrument(json_string_value(given), instrument) ||
            fields_refuse(fields, "instrument", "must be MANU, DICT, QRES or QRDN")) &&
           fields_wire_form(fields, "txid", OPTIONAL, txid_read, txid);
}

static bool check_txid(const struct initiation *initiation, struct denial *denial)
{
    size_t length = strlen(initiation->txid);
    return (length >= instruments[initiation->instrument].txid_length_min &&
            length <= instruments[initiation->instrument].txid_length_max) ||
           deny(denial, 422, "instrument_mismatch", "the instrument %s %s",
                instruments[initiation->instrument].name,
                instruments[initiation->instrument].txid_rule);
}

static bool deny_txid(struct denial *denial)
{
    return deny(denial, 422, "txid_mismatch", "txid is not that of the code");
}

static bool check_instrument(const struct initiation *initiation, enum instrument stated,
                             struct denial *denial)
{
    return stated == initiation->instrument ||
           deny(denial, 422, "instrument_mismatch", "this payment's instrument is %s, not %s",
                instruments[initiation->instrument].name, instruments[stated].name);
}

bool initiation_check_claims(const struct initiation *initiation, const struct fields *fields)
{
    enum instrument stated = initiation->instrument;
    char txid[TXID_BYTES];
    return read_claims(fields, &stated, txid) &&
           check_instrument(initiation, stated, fields->denial) &&
           (txid[0] == '\0' || strcmp(txid, initiation->txid) == 0 || deny_txid(fields->denial));
}

static bool read_from_code(struct initiation *initiation, const struct fields *fields)
{
    struct brcode code = {0};
    if (fields_get(fields, "pix_key") != NULL) {
        return fields_refuse(fields, "pix_key", "cannot be given with brcode");
    }
    if (!initiation_decode(&code, fields, "brcode") ||
        !initiation_of_code(initiation, &code, fields->denial)) {
        return false;
    }
    /* A dynamic code's own txid is not known yet, so the stated one waits to be compared. */
    bool waits = initiation->instrument == INSTRUMENT_QRDN;
    return (!waits || (fields_wire_form(fields, "txid", OPTIONAL, txid_read, initiation->txid) &&
                       (initiation->txid[0] == '\0' || check_txid(initiation, fields->denial)))) &&
           initiation_check_claims(initiation, fields);
}

bool initiation_read(struct initiation *initiation, const struct fields *fields)
{
    *initiation = (struct initiation){0};
    if (fields_get(fields, "brcode") != NULL) {
        return read_from_code(initiation, fields);
    }
    if (!fields_wire_form(fields, "pix_key", OPTIONAL, pix_key_read, initiation->key)) {
        return false;
    }
    bool has_key = initiation->key[0] != '\0';
    initiation->instrument = has_key ? INSTRUMENT_DICT : INSTRUMENT_MANU;
    return read_claims(fields, &initiation->instrument, initiation->txid) &&
           (has_key == initiation_has_key(initiation) ||
            deny(fields->denial, 422, "instrument_mismatch", "the instrument %s %s pix_key",
                 instruments[initiation->instrument].name, has_key ? "has no" : "needs a")) &&
           check_txid(initiation, fields->denial);
}

static void put(json_t *details, const char *name, const char *text)
{
    if (text[0] != '\0') {
        json_object_set_new_nocheck(details, name, json_string_nocheck(text));
    }
}

void initiation_describe(const struct initiation *initiation, json_t *details)
{
    put(details, "instrument", instruments[initiation->instrument].name);
    put(details, "pix_key", initiation->key);
    put(details, "brcode_url", initiation->url);
    put(details, "txid", initiation->txid);
}

static void get(const json_t *details, const char *name, char *text, size_t size)
{
    const char *value = json_text_of(details, name);
    snprintf(text, size, "%s", value != NULL ? value : "");
}

void initiation_recall(struct initiation *initiation, const json_t *details)
{
    *initiation = (struct initiation){0};
    find_instrument(json_text_of(details, "instrument"), &initiation->instrument);
    get(details, "pix_key", initiation->key, sizeof initiation->key);
    get(details, "brcode_url", initiation->url, sizeof initiation->url);
    get(details, "txid", initiation->txid, sizeof initiation->txid);
}

static const char *end_to_end_read(const char *text, char *wire)
{
    uint64_t wall_ns = 0;
    if (!end_to_end_parse(text, END_TO_END_PAYMENT, &wall_ns)) {
        return "is not a well-formed EndToEndId";
    }
    stpcpy(wire, text);
    return NULL;
}

/* The directory's own samples have tax ids that fail their check digits. */
static const char *delivered_key_read(const char *text, char *key)
{
    const char *complaint = pix_key_read(text, key);
    return complaint != NULL && tax_id_read_shape(text, key) == NULL ? NULL : complaint;
}

bool key_finding_read(struct key_finding *finding, const struct fields *fields)
{
    struct fields creditor = {.prefix = "creditor."};
    return fields_wire_form(fields, "key", REQUIRED, delivered_key_read, finding->key) &&
           fields_wire_form(fields, "end_to_end_id", REQUIRED, end_to_end_read,
                            finding->end_to_end_id) &&
           fields_wire_form(fields, "txid", OPTIONAL, txid_read, finding->txid) &&
           fields_amount(fields, "amount", OPTIONAL, &finding->amount) &&
           fields_object(fields, "creditor", &creditor) &&
           party_read_delivered(&finding->creditor, &creditor);
}

bool initiation_complete(struct initiation *initiation, const struct key_finding *finding,
                         struct denial *denial)
{
    if (initiation->url[0] == '\0') {
        return strcmp(initiation->key, finding->key) == 0 ||
               deny(denial, 422, "key_mismatch", "the connector answered about another key");
    }
    if (initiation->txid[0] != '\0' && strcmp(initiation->txid, finding->txid) != 0) {
        return deny_txid(denial);
    }
    stpcpy(initiation->key, finding->key);
    stpcpy(initiation->txid, finding->txid);
    initiation->amount = finding->amount;
    return check_txid(initiation, denial);
}

bool initiation_fix_amount(const struct initiation *initiation, int64_t *amount,
                           struct denial *denial)
{
    if (*amount == 0) {
        *amount = initiation->amount;
        return *amount != 0 ||
               deny(denial, 422, "amount_missing", "amount is missing, and no code fixes it");
    }
    if (initiation->amount == 0 || initiation->amount == *amount) {
        return true;
    }
    char text[AMOUNT_TEXT_BYTES];
    amount_format(initiation->amount, text);
    return deny(denial, 422, "amount_mismatch", "the code is for %s, and no other amount", text);
}
