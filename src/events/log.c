#include "events/log.h"

bool event_log_read(struct db *db, int64_t after, uint32_t most, struct db_rows *rows)
{
    return DB_READ(db, rows, "SELECT * FROM lastro.read_events($1, $2)", DB_INTEGER(after),
                   DB_INTEGER(most));
}

struct event event_log_row(const struct db_rows *rows, uint32_t row)
{
    return (struct event){
        .position = db_integer(rows, row, 0),
        .created_ns = db_time_ns(rows, row, 1),
        .id = db_bytes(rows, row, 2),
        .type = db_text(rows, row, 3),
        .key = db_text(rows, row, 4),
        .payload = db_text(rows, row, 5),
        .payload_size = db_size(rows, row, 5),
    };
}

bool sink_cursor_open(struct db *db, struct sink_cursor *cursor)
{
    struct db_rows rows;
    if (!DB_WRITE(db, &rows, "SELECT * FROM lastro.open_sink($1)", DB_TEXT(cursor->name)) ||
        rows.count == 0) {
        return false;
    }
    cursor->position = db_integer(&rows, 0, 1);
    cursor->needed_from = db_integer(&rows, 0, 2);
    cursor->replays = db_integer(&rows, 0, 3);
    cursor->replay_through = db_integer(&rows, 0, 4);
    return true;
}

void sink_cursor_save(struct db_transaction *transaction, const struct sink_cursor *cursor)
{
    DB_QUEUE(transaction, NULL, "SELECT lastro.save_sink($1, $2, $3, $4)", DB_TEXT(cursor->name),
             DB_INTEGER(cursor->replays), DB_INTEGER(cursor->position),
             DB_INTEGER(cursor->needed_from));
}
