#include "money/routing.h"

#include "brazil/identity.h"

struct routing {
    struct db_rows participants;
    struct db_rows lists; /* One row: the ISPBs for Pix, and those for TED. */
};

enum { ISPB, SETTLER, ACTIVE };

static const struct routing *load(struct desk *desk)
{
    if (desk->routing == NULL) {
        desk->routing = arena_allocate_zeroed(desk->arena, sizeof *desk->routing);
        DB_QUEUE(desk->transaction, &desk->routing->lists, "SELECT * FROM lastro.listed_ispbs()");
        DB_QUERY(desk->transaction, &desk->routing->participants,
                 "SELECT ispb, settler, active FROM lastro.participants");
    }
    return desk->routing;
}

/* Its row, or -1. */
static int64_t find_participant(struct desk *desk, const char *ispb)
{
    const struct db_rows *rows = &load(desk)->participants;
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

static int compare_ispbs(const void *left, const void *right)
{
    return memcmp(left, right, ISPB_BYTES - 1);
}

bool routing_reaches(struct desk *desk, enum payment_kind kind, const char *ispb)
{
    const struct db_rows *lists = &load(desk)->lists;
    int column = kind == PAYMENT_PIX ? 0 : 1;
    if (lists->count == 0 || db_is_null(lists, 0, column)) {
        return lists->count > 0;
    }
    return bsearch(ispb, db_text(lists, 0, column), db_size(lists, 0, column) / (ISPB_BYTES - 1),
                   ISPB_BYTES - 1, compare_ispbs) != NULL;
}
