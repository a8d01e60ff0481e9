/* A file is either refused and left as it was, or is a memory that can be added to and read again,
 * whose messages can be sent and whose statement has six plain cells a line. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/assert.h"
#include "brazil/calendar.h"
#include "cli/simulate/book.h"

static void count_message(void *context, uint64_t number, const json_t *message)
{
    ASSERT(number > 0 && json_is_object(message));
    ++*(size_t *)context;
}

static bool check_statement(const char *path)
{
    int32_t day = 0;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    ASSERT(date_parse("2027-03-01", &day));
    bool is_written = book_write_statement(path, day, out, &(struct error){0});
    fclose(out);
    ASSERT(is_written == (size > 0) && strpbrk(text, "\"\r=@+") == NULL);
    for (size_t i = 0, commas = 0; i < size; i++) {
        ASSERT(text[i] != '\n' || commas == 5);
        commas = text[i] == '\n' ? 0 : commas + (text[i] == ',');
    }
    free(text);
    return is_written;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("memory", 0);
    ASSERT(write(file, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    bool is_sound = check_statement(path);

    struct error error;
    struct book book = {0};
    size_t first_count = 0;
    ASSERT(book_open(&book, path, count_message, &first_count, &error) == is_sound);
    if (is_sound) {
        book_add(&book, &(struct book_entry){.id = "added"});
        book_close(&book);
        book = (struct book){0};
        size_t second_count = 0;
        ASSERT(book_open(&book, path, count_message, &second_count, &error));
        ASSERT(second_count == first_count && json_is_null(book_recall(&book, "added")));
    } else {
        ASSERT(first_count == 0 && lseek(file, 0, SEEK_END) == (off_t)size);
    }
    book_close(&book);
    close(file);
    return 0;
}
