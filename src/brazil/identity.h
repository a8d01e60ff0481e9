/* Who and where: tax ids, ISPBs, branches, account numbers and Pix keys. Each reader takes text as
 * people type it and writes its one wire form. It returns NULL, or static text that says what is
 * wrong without quoting the input, such as "has wrong check digits". */
#pragma once

#include <stdbool.h>

enum {
    CPF_LENGTH = 11,
    CNPJ_LENGTH = 14,
    TAX_ID_BYTES = CNPJ_LENGTH + 1,
    ISPB_BYTES = 9,
    BRANCH_BYTES = 5,
    ACCOUNT_NUMBER_BYTES = 21,
    PIX_KEY_BYTES = 78,
};

/* A CPF, or a CNPJ with or without letters. */
const char *tax_id_read(const char *text, char tax_id[static TAX_ID_BYTES]);

/* The same, for what the rail delivers: the shape alone, whatever the check digits. */
const char *tax_id_read_shape(const char *text, char tax_id[static TAX_ID_BYTES]);

/* Whether one in its wire form is a CPF. */
bool tax_id_is_individual(const char *tax_id);

/* Eight digits or letters. Missing zeros are not guessed: "1" could be a COMPE code. */
const char *ispb_read(const char *text, char ispb[static ISPB_BYTES]);

/* One to four digits, written as four. */
const char *branch_read(const char *text, char branch[static BRANCH_BYTES]);

/* One to twenty digits or letters, check digit included. Leading zeros are kept. */
const char *account_number_read(const char *text, char number[static ACCOUNT_NUMBER_BYTES]);

/* The part of a number in its wire form that tells accounts apart: all but the leading zeros. */
const char *account_number_significant(const char *number);

/* CACC, SVGS, TRAN, SLRY or OTHR, in any case. Returns the static code, or NULL. */
const char *account_type_find(const char *text);

/* A CPF, CNPJ, phone (with its +), e-mail address or random key. */
const char *pix_key_read(const char *text, char key[static PIX_KEY_BYTES]);
