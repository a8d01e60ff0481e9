#include "money/routing.h"

struct routing {
    struct db_rows participants;
};

enum { ISPB, SETTLER, ACTIVE };

/* Its row, or -1. */
static int64_t find_participant(struct desk *desk, const char *ispb)
{
    if (desk->routing == NULL) {
        desk->routing = arena_allocate_zeroed(desk->arena, sizeof *desk->routing);
        DB_QUERY(desk->transaction, &desk->routing->participants,
                 "SELECT ispb, settler, active FROM lastro.participants");
    }
    const struct db_rows *rows = &desk->routing->participants;
    for (uint32_t row = 0; row < rows->count; row++) {
        if (strcmp(db_text(rows, row, ISPB), ispb) == 0) {
            return row;
        }
    }
    return -1;
}

bool routing_is_ours(struct desk *desk, const char *ispb)
{
    return find_participant(desk, ispb) >= 0;
}

const char *routing_find_sender(struct desk *desk, const char *ispb)
{
    int64_t row = find_participant(desk, ispb);
    const struct db_rows *rows = &desk->routing->participants;
    if (row < 0 || !db_boolean(rows, (uint32_t)row, ACTIVE)) {
        return NULL;
    }
    const char *settler = db_text(rows, (uint32_t)row, SETTLER);
    if (settler == NULL) {
        return db_text(rows, (uint32_t)row, ISPB);
    }
    row = find_participant(desk, settler);
    bool can_settle = row < 0 || (db_boolean(rows, (uint32_t)row, ACTIVE) &&
                                  db_is_null(rows, (uint32_t)row, SETTLER));
    return can_settle ? settler : NULL;
}
