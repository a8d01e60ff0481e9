#include "brazil/participants_file.h"

#include "base/memory.h"
#include "brazil/sheet.h"

#include <stdlib.h>
#include <strings.h>

enum { ISPB, NAME, COMPE, ACCESS, MODE, APPLICATION };

/* One layout for both lists: which of the optional columns a file has tells them apart. */
static const struct sheet_column columns[] = {
    [ISPB] = {"ISPB", true},
    [NAME] = {"Nome Reduzido", true},
    [COMPE] = {"Número Código", false},
    [ACCESS] = {"Tipo de Participação no SPI", false},
    [MODE] = {"Modalidade de Participação no Pix|Modalidade de Participação", false},
    [APPLICATION] = {"Status da adesão", false},
};

struct loading {
    struct participants_file *file;
    struct buffer participants;
};

static bool is_blank(const char *cell)
{
    return cell[0] == '\0' || strcasecmp(cell, "n/a") == 0 || strcmp(cell, "-") == 0;
}

static bool read_list(const char *const *cells, enum participants_list *list, struct error *error)
{
    if (cells[APPLICATION] != NULL) {
        return error_set(error, "these are applicants to Pix, not its active participants");
    }
    if ((cells[COMPE] != NULL) == (cells[ACCESS] != NULL)) {
        return error_set(error, "the header must have either \"%s\" (STR's list) or \"%s\" (Pix's)",
                         columns[COMPE].headings, columns[ACCESS].headings);
    }
    *list = cells[COMPE] != NULL ? PARTICIPANTS_STR : PARTICIPANTS_PIX;
    return true;
}

static bool read_compe(const char *cell, char compe[static COMPE_BYTES], struct error *error)
{
    if (is_blank(cell)) {
        return true;
    }
    /* It loses its zeros as a branch does, and is one digit shorter. */
    char digits[BRANCH_BYTES];
    if (sheet_read_branch(cell, digits) != NULL || digits[0] != '0') {
        return error_set(error, "the COMPE code is neither 1 to 3 digits nor n/a");
    }
    memcpy(compe, digits + 1, COMPE_BYTES);
    return true;
}

static bool read_access(const char *cell, enum participant_access *access, struct error *error)
{
    if (strcasecmp(cell, "Direta") == 0 || strcasecmp(cell, "Direto") == 0) {
        *access = PARTICIPANT_DIRECT;
    } else if (strcasecmp(cell, "Indireta") == 0 || strcasecmp(cell, "Indireto") == 0) {
        *access = PARTICIPANT_INDIRECT;
    } else if (!is_blank(cell)) {
        return error_set(error, "the participation in SPI is neither Direta nor Indireta");
    }
    return true;
}

static bool read_name(const char *cell, char name[static PARTICIPANT_NAME_BYTES],
                      struct error *error)
{
    size_t length = strlen(cell);
    if (length == 0 || length >= PARTICIPANT_NAME_BYTES) {
        return error_set(error, "the name is %s", length == 0 ? "empty" : "longer than 255 bytes");
    }
    for (size_t index = 0; index < length; index++) {
        name[index] = (char)((uint8_t)cell[index] < ' ' ? ' ' : cell[index]);
    }
    return true;
}

static bool holds_no_accounts(const char *const *cells)
{
    if (cells[ACCESS] == NULL || !is_blank(cells[ISPB])) {
        return false;
    }
    return (cells[NAME][0] != '\0' && is_blank(cells[ACCESS])) ||
           (cells[MODE] != NULL && strcasecmp(cells[MODE], "Iniciador") == 0);
}

static bool on_row(void *context, const struct sheet_row *row, struct error *error)
{
    struct loading *loading = context;
    struct participants_file *file = loading->file;
    const char *const *cells = row->cells;
    if (!read_list(cells, &file->list, error)) {
        return false;
    }
    if (holds_no_accounts(cells)) {
        file->without_ispb++;
        return true;
    }
    if (file->count == PARTICIPANTS_MAX) {
        return error_set(error, "the list has more than %d participants", PARTICIPANTS_MAX);
    }
    struct listed_participant participant = {.line = row->line};
    const char *problem = sheet_read_ispb(cells[ISPB], participant.ispb);
    if (problem != NULL) {
        return error_set(error, "the ISPB %s", problem);
    }
    if (!read_name(cells[NAME], participant.name, error) ||
        (cells[COMPE] != NULL && !read_compe(cells[COMPE], participant.compe, error)) ||
        (cells[ACCESS] != NULL && !read_access(cells[ACCESS], &participant.access, error))) {
        return false;
    }
    buffer_append(&loading->participants, &participant, sizeof participant);
    file->count++;
    return true;
}

static int compare_participants(const void *left, const void *right)
{
    const struct listed_participant *one = left, *other = right;
    int order = strcmp(one->ispb, other->ispb);
    return order != 0 ? order : (one->line > other->line) - (one->line < other->line);
}

/* A repeated ISPB is harmless unless its rows would route a payment differently. */
static bool merge_repeats(struct participants_file *file, struct error *error)
{
    if (file->count == 0) {
        return error_set(error, "the file has a header but no participants");
    }
    qsort(file->participants, file->count, sizeof *file->participants, compare_participants);
    struct listed_participant *kept = file->participants;
    for (size_t index = 1; index < file->count; index++) {
        const struct listed_participant *next = &file->participants[index];
        if (strcmp(kept->ispb, next->ispb) != 0) {
            *++kept = *next;
        } else if (kept->access != next->access || strcmp(kept->compe, next->compe) != 0) {
            return error_set(error, "line %zu: ISPB %s is also on line %zu, with another %s",
                             next->line, next->ispb, kept->line,
                             kept->access != next->access ? "participation" : "COMPE code");
        }
    }
    file->count = (size_t)(kept - file->participants) + 1;
    return true;
}

bool participants_file_read(const void *bytes, size_t size, struct participants_file *file,
                            struct error *error)
{
    *file = (struct participants_file){0};
    struct loading loading = {.file = file};
    struct sheet_reader reader = {
        .columns = columns,
        .column_count = COUNT_OF(columns),
        .end_title = "em processo de adesão",
        .on_row = on_row,
        .context = &loading,
    };
    bool done = sheet_read(bytes, size, &reader, error);
    file->participants = (struct listed_participant *)(void *)loading.participants.data;
    if (!done || !merge_repeats(file, error)) {
        participants_file_release(file);
        return false;
    }
    return true;
}

void participants_file_release(struct participants_file *file)
{
    free(file->participants);
    *file = (struct participants_file){0};
}
