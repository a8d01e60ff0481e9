#include "money/standing.h"

#include <string.h>

#include "base/assert.h"

enum { NUMBER_COUNT = sizeof(struct wallet_standing) / sizeof(int64_t) };

void standing_read(struct wallet_standing *standing, const struct db_rows *rows, uint32_t row,
                   int column)
{
    int64_t numbers[NUMBER_COUNT] = {0};
    uint32_t count = db_item_count(rows, row, column);
    ASSERT(count <= NUMBER_COUNT);
    for (uint32_t i = 0; i < count; i++) {
        numbers[i] = db_item(rows, row, column, i);
    }
    memcpy(standing, numbers, sizeof numbers);
}

void standing_write(struct db_array *numbers, const struct wallet_standing *standing)
{
    int64_t own[NUMBER_COUNT];
    uint32_t count = NUMBER_COUNT;
    memcpy(own, standing, sizeof own);
    while (count > 0 && own[count - 1] == 0) {
        count--;
    }
    for (uint32_t i = 0; i < count; i++) {
        db_array_add_integer(numbers, own[i]);
    }
}
