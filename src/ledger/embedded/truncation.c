#include "ledger/embedded/truncation.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>

/* LMDB's own table of free pages. Each value is a count and then that many page numbers. */
enum { FREE_PAGES_TABLE = 0 };

static sigjmp_buf past_the_end;

static void on_bus_error(__attribute__((unused)) int signal)
{
    siglongjmp(past_the_end, 1);
}

static uint64_t count_free_pages_from(MDB_cursor *cursor, uint64_t first_page)
{
    uint64_t count = 0;
    MDB_val key;
    MDB_val pages;
    while (mdb_cursor_get(cursor, &key, &pages, MDB_NEXT) == 0) {
        const uint8_t *numbers = pages.mv_data;
        size_t listed;
        memcpy(&listed, numbers, sizeof listed);
        for (size_t i = 1; i <= listed; i++) {
            size_t page;
            memcpy(&page, numbers + i * sizeof page, sizeof page);
            count += page >= first_page;
        }
    }
    return count;
}

/* The free list may itself be in the part that is missing. */
static bool are_all_free(MDB_cursor *cursor, uint64_t first_page, uint64_t count)
{
    struct sigaction previous;
    volatile bool all_free = false;
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_bus_error}, &previous);
    if (sigsetjmp(past_the_end, 1) == 0) {
        all_free = count_free_pages_from(cursor, first_page) == count;
    }
    sigaction(SIGBUS, &previous, NULL);
    return all_free;
}

bool truncation_found(MDB_txn *snapshot, uint64_t file_bytes)
{
    MDB_envinfo map;
    MDB_stat pages;
    mdb_env_info(mdb_txn_env(snapshot), &map);
    mdb_env_stat(mdb_txn_env(snapshot), &pages);
    uint64_t file_pages = file_bytes / pages.ms_psize;
    MDB_cursor *cursor;
    if (file_pages > map.me_last_pgno ||
        mdb_cursor_open(snapshot, FREE_PAGES_TABLE, &cursor) != 0) {
        return false;
    }
    /* A sound file is short too when a commit took its last pages and freed them unwritten. */
    bool truncated = !are_all_free(cursor, file_pages, map.me_last_pgno + 1 - file_pages);
    mdb_cursor_close(cursor);
    return truncated;
}
