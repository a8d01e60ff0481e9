/* Undoes what a spreadsheet does to amounts, dates and ids, where that can be done for certain. */
#include "brazil/sheet.h"

#include "base/clock.h"
#include "brazil/amount.h"
#include "brazil/ascii.h"
#include "brazil/calendar.h"

#define NOT_AN_AMOUNT "is not an amount in reais, such as 1.234,56"
#define NOT_A_DATE "is not a date, such as 31/01/2027 or 2027-01-31"

enum { NUMBER_BYTES = 48 };

/* "1,23457E+13", but not "1234E567", which may be an ISPB. */
static bool is_scientific(const char *cell)
{
    ascii_take(&cell, '-');
    size_t whole = ascii_count_digits(cell);
    cell += whole;
    bool has_point = ascii_take(&cell, '.') || ascii_take(&cell, ',');
    cell += ascii_count_digits(cell);
    if (whole == 0 || !(ascii_take(&cell, 'E') || ascii_take(&cell, 'e'))) {
        return false;
    }
    bool has_sign = ascii_take(&cell, '+') || ascii_take(&cell, '-');
    size_t exponent = ascii_count_digits(cell);
    return exponent > 0 && cell[exponent] == '\0' && (has_sign || (has_point && whole == 1));
}

static const char *check_cell(const char *cell)
{
    if (cell[0] == '\0') {
        return "is empty";
    }
    return is_scientific(cell) ? "is in scientific notation, which loses digits: format the "
                                 "column as text and fill it in again"
                               : NULL;
}

/* Whether the text up to `end` is thousands, such as 1.234.567, with one kind of separator. */
static bool is_grouped(const char *text, const char *end)
{
    size_t first = ascii_count_digits(text);
    char separator = text[first];
    if (first == 0 || first > 3 || text[0] == '0' || text + first >= end ||
        strchr("., ", separator) == NULL) {
        return false;
    }
    for (text += first; text < end; text += 4) {
        if (*text != separator || ascii_count_digits(text + 1) != 3) {
            return false;
        }
    }
    return text == end;
}

/* Takes digits, points, commas and spaces. */
static const char *read_magnitude(const char *number, int64_t *units)
{
    const char *end = number + strlen(number), *mark = end;
    for (const char *cursor = number; cursor < end; cursor++) {
        mark = *cursor == '.' || *cursor == ',' ? cursor : mark;
    }
    size_t leading = ascii_count_digits(number);
    if (is_grouped(number, end)) {
        if (mark < end && mark == number + leading) {
            return "is ambiguous, since its separator may mark thousands or decimals: write it "
                   "with two decimals, such as 1.234,00";
        }
        mark = end;
    }
    const char *decimals = mark < end ? mark + 1 : end;
    size_t places = ascii_count_digits(decimals);
    if (decimals + places != end || (mark < end && places == 0) ||
        (number + leading != mark && (!is_grouped(number, mark) || number[leading] == *mark))) {
        return NOT_AN_AMOUNT;
    }
    if (places > 2 && strspn(decimals + 2, "0") != places - 2) {
        return "has a fraction of a centavo";
    }
    char plain[NUMBER_BYTES + sizeof "0.00"] = "0", *next = plain + 1;
    for (const char *cursor = number; cursor < mark; cursor++) {
        if (isdigit((unsigned char)*cursor)) {
            *next++ = *cursor;
        }
    }
    memcpy(next, ".00", sizeof ".00");
    memcpy(next + 1, decimals, places < 2 ? places : 2);
    return amount_parse(plain, units) ? NULL : "is more than R$ 9.999.999.999,99";
}

/* Takes a word, and the spaces after it. */
static bool take_word(const char **cursor, const char *word)
{
    if (strncmp(*cursor, word, strlen(word)) != 0) {
        return false;
    }
    *cursor += strlen(word);
    *cursor += strspn(*cursor, " ");
    return true;
}

static bool take_currency(const char **cursor)
{
    return take_word(cursor, "R$") || take_word(cursor, "r$") || take_word(cursor, "BRL");
}

static bool take_minus(const char **cursor)
{
    return take_word(cursor, "-") || take_word(cursor, "\u2212");
}

const char *sheet_read_amount(const char *cell, int64_t *units)
{
    const char *problem = check_cell(cell);
    if (problem != NULL) {
        return problem;
    }
    bool currency = take_currency(&cell);
    bool bracket = take_word(&cell, "(");
    bool minus = !bracket && !take_word(&cell, "+") && take_minus(&cell);
    if (currency && minus && *cell == '\0') {
        *units = 0; /* As the accounting format shows it. */
        return NULL;
    }
    currency = currency || take_currency(&cell);

    size_t length = strspn(cell, "0123456789., ");
    const char *rest = cell + length;
    while (length > 0 && cell[length - 1] == ' ') {
        length--;
    }
    if (!currency) {
        take_currency(&rest);
    }
    minus = minus || (!bracket && take_minus(&rest));
    if (length == 0 || length >= NUMBER_BYTES || strcmp(rest, bracket ? ")" : "") != 0) {
        return NOT_AN_AMOUNT;
    }
    char number[NUMBER_BYTES] = "";
    memcpy(number, cell, length);
    problem = read_magnitude(number, units);
    return problem == NULL && (minus || bracket) && *units != 0 ? "is negative" : problem;
}

static bool take_short_number(const char **cursor, int32_t *value)
{
    return ascii_take_number(cursor, 2, value) || ascii_take_number(cursor, 1, value);
}

static const char *take_date(const char **cursor, int32_t *day)
{
    struct civil_date date;
    bool year_first = ascii_take_number(cursor, 4, &date.year);
    if (!year_first && !take_short_number(cursor, &date.day_of_month)) {
        return **cursor == '\0' ? "is empty" : NOT_A_DATE;
    }
    char separator = **cursor;
    if (separator == '\0' || strchr("/-.", separator) == NULL || !ascii_take(cursor, separator) ||
        !take_short_number(cursor, &date.month) || !ascii_take(cursor, separator) ||
        (year_first && !take_short_number(cursor, &date.day_of_month))) {
        return NOT_A_DATE;
    }
    if (!year_first && !ascii_take_number(cursor, 4, &date.year)) {
        return "needs a year of four digits";
    }
    if (date.year < YEAR_FIRST || date.year > YEAR_LAST) {
        return "is not between the years 1970 and 2199";
    }
    if (!year_first && date.month > 12 && date.day_of_month <= 12) {
        return "has the month before the day: write dates as 31/01/2027 or 2027-01-31";
    }
    return date_from_civil(date, day) ? NULL : "does not exist";
}

/* What follows a date: " 9:30", "T09:30:15" or " 09:30:15,250". */
static bool read_time(const char *text, uint64_t *since_midnight_ns)
{
    int32_t hour, minute, second = 0, millisecond = 0;
    if (!(take_word(&text, " ") || ascii_take(&text, 'T')) || !take_short_number(&text, &hour) ||
        !ascii_take(&text, ':') || !ascii_take_number(&text, 2, &minute) ||
        (ascii_take(&text, ':') && (!ascii_take_number(&text, 2, &second) ||
                                    ((ascii_take(&text, '.') || ascii_take(&text, ',')) &&
                                     !ascii_take_number(&text, 3, &millisecond))))) {
        return false;
    }
    *since_midnight_ns =
        (uint64_t)(((hour * 60 + minute) * 60 + second) * 1000 + millisecond) * NS_PER_MS;
    return *text == '\0' && hour < 24 && minute < 60 && second < 60;
}

const char *sheet_read_instant(const char *cell, uint64_t *wall_ns)
{
    if (instant_parse(cell, wall_ns)) {
        return NULL;
    }
    int32_t day;
    uint64_t time_ns;
    const char *problem = take_date(&cell, &day);
    if (problem != NULL) {
        return problem;
    }
    if (!read_time(cell, &time_ns)) {
        return "needs a time of 24 hours after the date, such as 31/01/2027 15:30:00";
    }
    *wall_ns = sao_paulo_instant(day, 0) + time_ns;
    return NULL;
}

/* If the cell is an id that was taken for a number ("360305", "360305.0", "360.305,00"), writes its
 * digits with zeros before them up to `width`, and returns how many it had. Otherwise zero. */
static size_t pad_number(const char *cell, size_t width, char padded[static NUMBER_BYTES])
{
    const char *end = cell + strlen(cell), *zeros = end;
    while (zeros > cell && end - zeros < 2 && zeros[-1] == '0') {
        zeros--;
    }
    if (zeros < end && zeros > cell && (zeros[-1] == '.' || zeros[-1] == ',') &&
        strchr(cell, zeros[-1]) == zeros - 1) {
        end = zeros - 1;
    }
    if (end - cell >= NUMBER_BYTES ||
        (cell + ascii_count_digits(cell) != end && !is_grouped(cell, end))) {
        return 0;
    }
    size_t count = 0;
    for (; cell < end; cell++) {
        if (isdigit((unsigned char)*cell)) {
            padded[count++] = *cell;
        }
    }
    padded[count] = '\0';
    if (count < width) {
        memmove(padded + width - count, padded, count + 1);
        memset(padded, '0', width - count);
    }
    return count;
}

/* Every CPF that starts with 00 also has a CNPJ's check digits, so those alone cannot decide. But
 * a CNPJ numbers its establishments from 0001, and of those short enough to pass for a CPF, it is
 * Banco do Brasil's, whose root is zero, that run into the thousands. */
static bool is_likely_cnpj(const char *cnpj)
{
    return strncmp(cnpj + 8, "0000", 4) != 0 &&
           (strncmp(cnpj + 8, "00", 2) == 0 || strncmp(cnpj, "00000000", 8) == 0);
}

const char *sheet_read_tax_id(const char *cell, char tax_id[static TAX_ID_BYTES])
{
    const char *problem = check_cell(cell);
    char padded[NUMBER_BYTES] = "", cnpj[TAX_ID_BYTES];
    size_t count = pad_number(cell, CNPJ_LENGTH, padded);
    if (problem != NULL || count == 0 || count > CPF_LENGTH) {
        return problem != NULL ? problem : tax_id_read(count > 0 ? padded : cell, tax_id);
    }
    problem = tax_id_read(padded + CNPJ_LENGTH - CPF_LENGTH, tax_id);
    if ((problem == NULL && count == CPF_LENGTH) || !is_likely_cnpj(padded) ||
        tax_id_read(padded, cnpj) != NULL) {
        return problem;
    }
    memcpy(tax_id, cnpj, sizeof cnpj);
    return problem != NULL ? NULL
                           : "has lost its leading zeros and could be a CPF or a CNPJ: write it "
                             "in full, with its punctuation";
}

/* Reads an id with one of identity.h's readers. */
static const char *read_id(const char *cell, size_t width,
                           const char *(*read)(const char *text, char *id), char *id)
{
    const char *problem = check_cell(cell);
    char padded[NUMBER_BYTES] = "";
    return problem != NULL ? problem : read(pad_number(cell, width, padded) ? padded : cell, id);
}

const char *sheet_read_ispb(const char *cell, char ispb[static ISPB_BYTES])
{
    return read_id(cell, ISPB_BYTES - 1, ispb_read, ispb);
}

const char *sheet_read_branch(const char *cell, char branch[static BRANCH_BYTES])
{
    return read_id(cell, 0, branch_read, branch);
}

const char *sheet_read_account_number(const char *cell, char number[static ACCOUNT_NUMBER_BYTES])
{
    const char *mark = strrchr(cell, '.');
    if (mark != NULL && (strcmp(mark, ".0") == 0 || strcmp(mark, ".00") == 0)) {
        return "is ambiguous, since its last zero may be a decimal or a check digit: write a "
               "check digit after a hyphen";
    }
    return read_id(cell, 0, account_number_read, number);
}
