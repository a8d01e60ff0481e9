/* The simulated rail's memory: what it decided about each id, what it settled, and which of its
 * messages lastro has yet to acknowledge. In a file it is one JSON object a line, only ever added
 * to. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"

/* Zero it first. Without book_open() it remembers until it is closed. */
struct book {
    FILE *file;
    const char *path;
    bool is_dirty;
    uint64_t message_count;
    struct map decisions;
    struct arena arena;
};

/* Each member may be NULL. */
struct book_entry {
    const char *id;     /* From now on, book_recall() gives the message for this id. */
    json_t *message;    /* For lastro. */
    bool is_withheld;   /* The message waits to be asked for. */
    json_t *settlement; /* A line of the statement, by its columns' names. */
};

typedef void book_resender(void *context, uint64_t number, const json_t *message);

/* Creates the file or reads it, and hands over each message that was never acknowledged. A last
 * line that a crash cut short is dropped: nothing was sent on its strength. */
bool book_open(struct book *book, const char *path, book_resender *resend, void *context,
               struct error *error);

/* Borrows the values. Returns the number of a message that is to be sent, or 0. */
uint64_t book_add(struct book *book, const struct book_entry *entry);

/* A new reference to the latest message for the id, JSON's null if it has none, or NULL if the id
 * is unknown. */
json_t *book_recall(const struct book *book, const char *id);

void book_note_delivery(struct book *book, uint64_t number);

/* Makes all that was added durable. It comes before any acknowledgement or message. */
bool book_sync(struct book *book, struct error *error);

void book_close(struct book *book);

/* Writes what the file's rail settled on a day in São Paulo, as CSV. It may still be running. */
bool book_write_statement(const char *path, int32_t day, FILE *out, struct error *error);
