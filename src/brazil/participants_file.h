/* Banco Central's lists of who takes part in STR (for TED) and in Pix, as published or as a
 * spreadsheet saves them again. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "brazil/identity.h"

enum { PARTICIPANT_NAME_BYTES = 256, COMPE_BYTES = 4, PARTICIPANTS_MAX = 20000 };

enum participants_list { PARTICIPANTS_STR, PARTICIPANTS_PIX };

/* How it reaches SPI. Only the Pix list says, and it does not name an indirect one's settler. */
enum participant_access { PARTICIPANT_UNSTATED, PARTICIPANT_DIRECT, PARTICIPANT_INDIRECT };

struct listed_participant {
    char ispb[ISPB_BYTES];
    char compe[COMPE_BYTES];           /* Three digits, or empty. Only the STR list has them. */
    char name[PARTICIPANT_NAME_BYTES]; /* The short one, in UTF-8. */
    enum participant_access access;
    size_t line;
};

struct participants_file {
    enum participants_list list;
    struct listed_participant *participants; /* At least one; in order of ISPB, each once. */
    size_t count;
    size_t without_ispb; /* Left out: Pix initiators, which hold no accounts. */
};

/* All or nothing: false leaves the result empty, and the line and cause in the error. The table of
 * applicants that follows the Pix list is not read. */
bool participants_file_read(const void *bytes, size_t size, struct participants_file *file,
                            struct error *error);

void participants_file_release(struct participants_file *file);
