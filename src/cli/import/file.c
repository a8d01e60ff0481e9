#include "cli/import/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "money/ids.h"
#include "money/import/import.h"

enum { FILE_GIB_MAX = 1 };

enum {
    BRANCH,
    NUMBER,
    DIGIT,
    NAME,
    TAX_ID,
    BALANCE,
    LEDGER_ACCOUNT,
    ISPB,
    VERIFIED,
    STATE,
    BLOCKED
};

static const struct sheet_column columns[] = {
    [BRANCH] = {"branch|agência|ag", true},
    [NUMBER] = {"number|conta|número|número da conta|account", true},
    [DIGIT] = {"check_digit|dígito|DV|dígito da conta|DV da conta|DV conta|dígito verificador",
               false},
    [NAME] = {"name|nome|titular|nome do titular|cliente|holder", true},
    [TAX_ID] = {"tax_id|CPF/CNPJ|CPF|CNPJ|CNPJ/CPF|CPF ou CNPJ|documento", true},
    [BALANCE] = {"balance|saldo|saldo inicial|saldo atual|saldo (R$)|opening_balance", false},
    [LEDGER_ACCOUNT] = {"ledger_account_id", false},
    [ISPB] = {"ispb", false},
    [VERIFIED] = {"verified|verificada|verificado", false},
    [STATE] = {"state|situação|status", false},
    [BLOCKED] = {"blocked|bloqueada|bloqueado", false},
};

struct reading {
    struct wallet_file *file;
    const struct sheet_row *row;
    struct map adopted; /* The line of each ledger account. */
};

void wallet_file_refuse(struct wallet_file *file, size_t line, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    struct line_refusal refusal = {(uint32_t)line,
                                   arena_copy_text(&file->arena, cause, strlen(cause))};
    buffer_append(&file->refusals, &refusal, sizeof refusal);
}

static bool is_given(const char *cell)
{
    return cell != NULL && cell[0] != '\0';
}

/* Words are separated by bars. */
static bool is_one_of(const char *cell, const char *words)
{
    for (const char *at = words; *at != '\0'; at += *at == '|') {
        size_t length = strcspn(at, "|");
        if (length == strlen(cell) && strncasecmp(at, cell, length) == 0) {
            return true;
        }
        at += length;
    }
    return false;
}

static const char *read_yes_or_no(const char *cell, bool without_column, bool *yes)
{
    *yes = cell == NULL ? without_column : is_one_of(cell, "yes|true|sim|s|verdadeiro|1");
    return cell == NULL || *yes || is_one_of(cell, "no|false|não|nÃo|nao|n|falso|0")
               ? NULL
               : "must be yes or no";
}

static const char *read_state(const char *cell, bool *blocked)
{
    *blocked = cell != NULL && is_one_of(cell, "blocked|bloqueada|bloqueado");
    return cell == NULL || *blocked || is_one_of(cell, "active|ativa|ativo")
               ? NULL
               : "must be active or blocked";
}

static const char *read_number(const char *const *cells, char number[static ACCOUNT_NUMBER_BYTES])
{
    const char *complaint = sheet_read_account_number(cells[NUMBER], number);
    if (complaint != NULL || cells[DIGIT] == NULL) {
        return complaint;
    }
    if (strlen(cells[DIGIT]) != 1 || strchr(cells[NUMBER], '-') != NULL) {
        return "needs one check digit, in that column alone";
    }
    char whole[ACCOUNT_NUMBER_BYTES + 1];
    snprintf(whole, sizeof whole, "%s%c", number, cells[DIGIT][0]);
    return account_number_read(whole, number);
}

static const char *read_ledger_account(const char *cell, u128 *id)
{
    return !is_given(cell) || (u128_parse(cell, strlen(cell), id) && *id != 0)
               ? NULL
               : "must be all of an id's decimal digits; keep the column as text";
}

static const char *read_balance(const char *const *cells, int64_t *balance)
{
    *balance = -1;
    return !is_given(cells[BALANCE]) && is_given(cells[LEDGER_ACCOUNT])
               ? NULL
               : sheet_read_amount(cells[BALANCE] != NULL ? cells[BALANCE] : "", balance);
}

/* Refuses the line for each cell that is wrong. */
static bool read_cells(const struct reading *reading, struct wallet_line *wallet)
{
    const char *const *cells = reading->row->cells;
    bool is_marked_blocked = false;
    const char *complaints[COUNT_OF(columns)] = {
        [BRANCH] = sheet_read_branch(cells[BRANCH], wallet->branch),
        [NUMBER] = read_number(cells, wallet->number),
        [NAME] = is_given(cells[NAME]) ? NULL : "is empty",
        [TAX_ID] = sheet_read_tax_id(cells[TAX_ID], wallet->tax_id),
        [BALANCE] = read_balance(cells, &wallet->balance),
        [LEDGER_ACCOUNT] = read_ledger_account(cells[LEDGER_ACCOUNT], &wallet->ledger_account),
        [ISPB] = is_given(cells[ISPB]) ? sheet_read_ispb(cells[ISPB], wallet->ispb) : NULL,
        [VERIFIED] = read_yes_or_no(cells[VERIFIED], true, &wallet->verified),
        [STATE] = read_state(cells[STATE], &wallet->blocked),
        [BLOCKED] = read_yes_or_no(cells[BLOCKED], false, &is_marked_blocked),
    };
    wallet->blocked |= is_marked_blocked;
    if (strlen(cells[NAME]) > (size_t)NAME_CHARACTERS_MAX * 4) {
        complaints[NAME] = "is too long";
    }
    bool is_right = true;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (complaints[i] != NULL) {
            const char *headings = columns[i].headings;
            wallet_file_refuse(reading->file, wallet->line, "%.*s %s", (int)strcspn(headings, "|"),
                               headings, complaints[i]);
            is_right = false;
        }
    }
    return is_right;
}

static bool adopts_first(struct reading *reading, const struct wallet_line *wallet)
{
    struct arena *arena = &reading->file->arena;
    uint32_t *line = map_find(&reading->adopted, wallet->ledger_account);
    if (line != NULL) {
        wallet_file_refuse(reading->file, wallet->line, "line %u has the same ledger account",
                           *line);
        return false;
    }
    line = arena_allocate(arena, sizeof *line);
    *line = wallet->line;
    map_put(&reading->adopted, arena, wallet->ledger_account, line);
    return true;
}

static bool take_row(void *context, const struct sheet_row *row, struct error *error)
{
    struct reading *reading = context;
    if (row->cells[BALANCE] == NULL && row->cells[LEDGER_ACCOUNT] == NULL) {
        return error_set(error, "no column is headed balance (or saldo), nor ledger_account_id");
    }
    reading->row = row;
    struct wallet_line wallet = {.line = (uint32_t)row->line};
    if (read_cells(reading, &wallet) &&
        (wallet.ledger_account == 0 || adopts_first(reading, &wallet))) {
        wallet.name =
            arena_copy_text(&reading->file->arena, row->cells[NAME], strlen(row->cells[NAME]));
        wallet.account = id_of_account(wallet.branch, wallet.number);
        wallet.order = import_order(wallet.account);
        buffer_append(&reading->file->lines, &wallet, sizeof wallet);
    }
    return true;
}

static bool take_bad_row(void *context, size_t line, const char *cause)
{
    wallet_file_refuse(((struct reading *)context)->file, line, "%s", cause);
    return true;
}

static int compare_wallets(const void *first_line, const void *second_line)
{
    const struct wallet_line *first = first_line;
    const struct wallet_line *second = second_line;
    if (first->order != second->order) {
        return first->order - second->order;
    }
    if (first->account != second->account) {
        return first->account < second->account ? -1 : 1;
    }
    return first->line < second->line ? -1 : 1;
}

static void sort_and_refuse_repeats(struct wallet_file *file)
{
    struct wallet_line *wallets = (void *)file->lines.data;
    size_t count = file->lines.size / sizeof *wallets;
    size_t kept = 0;
    qsort(wallets, count, sizeof *wallets, compare_wallets);
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && wallets[kept - 1].account == wallets[i].account) {
            wallet_file_refuse(file, wallets[i].line, "line %u has the same branch and number",
                               wallets[kept - 1].line);
        } else {
            wallets[kept++] = wallets[i];
        }
    }
    file->lines.size = kept * sizeof *wallets;
}

bool wallet_file_read(struct wallet_file *file, const char *path, struct error *error)
{
    struct reading reading = {.file = file};
    struct sheet_reader reader = {columns, COUNT_OF(columns), .on_row = take_row,
                                  .on_bad_row = take_bad_row, .context = &reading};
    struct buffer bytes = {0};
    bool read = file_read(path, FILE_GIB_MAX, &bytes, error) &&
                (sheet_read(bytes.data, bytes.size, &reader, error) ||
                 error_set(error, "%s: %s", path, error->message));
    buffer_release(&bytes);
    if (read && file->lines.size > 0) {
        sort_and_refuse_repeats(file);
    }
    return read && (file->lines.size > 0 || file->refusals.size > 0 ||
                    error_set(error, "%s has a header and no wallets", path));
}

static int compare_refusals(const void *first_refusal, const void *second_refusal)
{
    const struct line_refusal *first = first_refusal;
    const struct line_refusal *second = second_refusal;
    if (first->line != second->line) {
        return first->line < second->line ? -1 : 1;
    }
    return strcmp(first->cause, second->cause);
}

size_t wallet_file_sort_refusals(struct wallet_file *file)
{
    size_t count = file->refusals.size / sizeof(struct line_refusal);
    if (count > 0) {
        qsort(file->refusals.data, count, sizeof(struct line_refusal), compare_refusals);
    }
    return count;
}

void wallet_file_release(struct wallet_file *file)
{
    buffer_release(&file->lines);
    buffer_release(&file->refusals);
    arena_release(&file->arena);
}
