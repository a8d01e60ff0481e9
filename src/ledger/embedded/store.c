#include "ledger/embedded/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "ledger/embedded/truncation.h"

#define FILE_NAME "ledger.mdb"

enum { PRIVATE = 0600, LOCK_FILE_BYTES = 8192 };

/* Beside errno's codes and LMDB's. */
enum { NOT_A_LEDGER = -1, NEWER_FORMAT = -2, TRUNCATED = -3 };

static const char *const table_names[TABLE_COUNT] = {
    [TABLE_META] = "meta",
    [TABLE_ACCOUNT_LOG] = "account_log",
    [TABLE_TRANSFER_LOG] = "transfer_log",
    [TABLE_ACCOUNTS] = "accounts",
    [TABLE_JOURNAL] = "journal",
    [TABLE_TRANSFER_IDS] = "transfer_ids",
    [TABLE_ENDED_HOLDS] = "ended_holds",
    [TABLE_EXPIRIES] = "expiries",
    [TABLE_INDEX] = "index",
};

struct store {
    int directory; /* Holds the lock that keeps other processes out. */
    char path[PATH_MAX];
    uint64_t map_bytes;
    pthread_rwlock_t mapping; /* Shared by transactions; exclusive while the file is reopened. */
    MDB_env *environment;     /* NULL while reopening fails, with the reason in `failure`. */
    int failure;
    bool reopen_due; /* The writer's own. */
    MDB_dbi tables[TABLE_COUNT];
};

const char *store_cause(int code)
{
    switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "the embedded ledger's disk is full";
    case EIO: /* Also LMDB's word for a write that ran out of space halfway. */
        return "the embedded ledger's disk is full or failing";
    case ENOMEM:
        return "there is not enough memory or address space for the embedded ledger";
    case MDB_INVALID:
    case NOT_A_LEDGER:
        return "the file is not a lastro ledger";
    case NEWER_FORMAT:
        return "its format version is newer than this release of lastro reads; upgrade lastro";
    case TRUNCATED:
        return "the file is truncated; restore a backup";
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
        return "the embedded ledger's file is damaged; restore a backup";
    default:
        return code > 0 ? strerrordesc_np(code) : mdb_strerror(code);
    }
}

static int environment_open(MDB_env **environment, const char *path, uint64_t map_bytes,
                            unsigned flags)
{
    int code = mdb_env_create(environment);
    code = code != 0 ? code : mdb_env_set_maxdbs(*environment, TABLE_COUNT);
    code = code != 0 ? code : mdb_env_set_mapsize(*environment, map_bytes);
    flags |= MDB_NOSUBDIR | MDB_NOTLS | MDB_NORDAHEAD;
    return code != 0 ? code : mdb_env_open(*environment, path, flags, PRIVATE);
}

static int write_empty_ledger(MDB_env *environment)
{
    MDB_dbi tables[TABLE_COUNT];
    struct transaction transaction = {.tables = tables};
    int code = mdb_txn_begin(environment, NULL, 0, &transaction.handle);
    if (code != 0) {
        return code;
    }
    for (size_t i = 0; i < TABLE_COUNT && transaction.error == 0; i++) {
        transaction.error =
            mdb_dbi_open(transaction.handle, table_names[i], MDB_CREATE, &tables[i]);
    }
    const uint64_t version = FORMAT_VERSION;
    table_insert(&transaction, TABLE_META, key_of_number(META_VERSION), &version, sizeof version);
    table_insert(&transaction, TABLE_META, key_of_number(META_STATE), &transaction.state,
                 sizeof transaction.state);
    if (transaction.error != 0) {
        mdb_txn_abort(transaction.handle);
        return transaction.error;
    }
    return mdb_txn_commit(transaction.handle);
}

/* Under another name until it is whole, so that an empty or partial file always means damage and
 * is never taken for a new ledger. */
static int create(struct store *store)
{
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.new", store->path);
    unlink(draft);
    MDB_env *environment = NULL;
    int code = environment_open(&environment, draft, 1 << 20, MDB_NOLOCK);
    code = code != 0 ? code : write_empty_ledger(environment);
    mdb_env_close(environment);
    return code == 0 && rename(draft, store->path) != 0 ? errno : code;
}

/* The parent too, as the directory may be just as new. One that cannot be read was not ours to
 * make. */
static int sync_directory(struct store *store)
{
    int parent = openat(store->directory, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0) {
        fsync(parent);
        close(parent);
    }
    return fsync(store->directory) == 0 ? 0 : errno;
}

/* LMDB maps its lock file sparse, which on a full disk would be a SIGBUS instead of an error. */
static int allocate_lock_file(struct store *store)
{
    int file = openat(store->directory, FILE_NAME "-lock", O_RDWR | O_CREAT | O_CLOEXEC, PRIVATE);
    if (file < 0) {
        return errno;
    }
    int code = posix_fallocate(file, 0, LOCK_FILE_BYTES);
    close(file);
    return code;
}

static int check_version(struct store *store, MDB_txn *handle)
{
    struct key key = key_of_number(META_VERSION);
    MDB_val value;
    uint64_t version;
    if (mdb_dbi_open(handle, table_names[TABLE_META], 0, &store->tables[TABLE_META]) != 0 ||
        mdb_get(handle, store->tables[TABLE_META], &(MDB_val){key.size, key.words}, &value) != 0 ||
        value.mv_size != sizeof version) {
        return NOT_A_LEDGER;
    }
    memcpy(&version, value.mv_data, sizeof version);
    return version == FORMAT_VERSION ? 0 : NEWER_FORMAT;
}

/* Without writing, so that a full disk can still be read. */
static int open_tables(struct store *store, uint64_t file_bytes)
{
    MDB_txn *handle;
    int code = mdb_txn_begin(store->environment, NULL, MDB_RDONLY, &handle);
    if (code != 0) {
        return code;
    }
    code = truncation_found(handle, file_bytes) ? TRUNCATED : check_version(store, handle);
    for (size_t i = 0; i < TABLE_COUNT && code == 0; i++) {
        code = mdb_dbi_open(handle, table_names[i], 0, &store->tables[i]);
    }
    if (code != 0) {
        mdb_txn_abort(handle);
        return code;
    }
    return mdb_txn_commit(handle);
}

static int map(struct store *store)
{
    struct stat file;
    if (stat(store->path, &file) != 0) {
        return errno;
    }
    if (file.st_size == 0) {
        return TRUNCATED;
    }
    uint64_t file_bytes = (uint64_t)file.st_size;
    int descriptor = -1;
    int code = environment_open(&store->environment, store->path,
                                (2 * file_bytes / store->map_bytes + 2) * store->map_bytes, 0);
    code = code != 0 ? code : mdb_env_get_fd(store->environment, &descriptor);
    if (code == 0 && fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0) {
        code = errno;
    }
    /* A killed process may have left its last commit in the page cache only. */
    code = code != 0 ? code : mdb_env_sync(store->environment, 1);
    code = code != 0 ? code : open_tables(store, file_bytes);
    if (code != 0) {
        mdb_env_close(store->environment);
        store->environment = NULL;
    }
    return code;
}

static bool lock_and_map(struct store *store, const char *directory, struct error *error)
{
    store->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0 || flock(store->directory, LOCK_EX | LOCK_NB) != 0) {
        return error_set(error, "cannot use the data directory %s: %s", directory,
                         errno == EWOULDBLOCK ? "it is in use by another process"
                                              : strerror(errno));
    }
    int code = 0;
    if (snprintf(store->path, sizeof store->path, "%s/" FILE_NAME, directory) >= PATH_MAX) {
        code = ENAMETOOLONG;
    } else if (faccessat(store->directory, FILE_NAME, F_OK, AT_SYMLINK_NOFOLLOW) != 0) {
        code = errno == ENOENT ? create(store) : errno;
    }
    code = code != 0 ? code : allocate_lock_file(store);
    code = code != 0 ? code : sync_directory(store);
    code = code != 0 ? code : map(store);
    return code == 0 || error_set(error, "cannot open %s: %s", store->path, store_cause(code));
}

bool store_exists(const char *directory)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/" FILE_NAME, directory) < PATH_MAX &&
           access(path, F_OK) == 0;
}

struct store *store_open(const char *directory, uint64_t map_bytes, struct error *error)
{
    struct store *store = memory_allocate_zeroed(1, sizeof *store);
    store->map_bytes = map_bytes;
    store->mapping = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    if (!lock_and_map(store, directory, error)) {
        store_close(store);
        return NULL;
    }
    return store;
}

void store_close(struct store *store)
{
    mdb_env_close(store->environment);
    if (store->directory >= 0) {
        close(store->directory);
    }
    pthread_rwlock_destroy(&store->mapping);
    free(store);
}

static void reopen(struct store *store)
{
    pthread_rwlock_wrlock(&store->mapping);
    mdb_env_close(store->environment);
    store->environment = NULL;
    store->failure = map(store);
    store->reopen_due = store->failure != 0;
    pthread_rwlock_unlock(&store->mapping);
}

void store_begin(struct store *store, struct transaction *transaction, bool writing)
{
    if (writing && store->reopen_due) {
        reopen(store);
    }
    pthread_rwlock_rdlock(&store->mapping);
    *transaction = (struct transaction){.tables = store->tables, .error = store->failure};
    if (transaction->error == 0) {
        transaction->error =
            mdb_txn_begin(store->environment, NULL, writing ? 0 : MDB_RDONLY, &transaction->handle);
    }
    row_copy(transaction, table_get(transaction, TABLE_META, key_of_number(META_STATE)),
             &transaction->state, sizeof transaction->state);
}

void store_end(struct store *store, struct transaction *transaction)
{
    transaction_close_cursors(transaction);
    mdb_txn_abort(transaction->handle);
    transaction->handle = NULL;
    buffer_release(&transaction->undo);
    pthread_rwlock_unlock(&store->mapping);
}

/* LMDB commits by writing one last page. If that very write fails, it allows no more
 * transactions; any earlier failure leaves the file as it was. */
static bool failed_at_commit_point(struct store *store)
{
    MDB_txn *probe = NULL;
    int code = mdb_txn_begin(store->environment, NULL, MDB_RDONLY, &probe);
    mdb_txn_abort(probe);
    return code != 0;
}

static bool map_is_filling(struct store *store)
{
    MDB_envinfo map;
    MDB_stat pages;
    mdb_env_info(store->environment, &map);
    mdb_env_stat(store->environment, &pages);
    return map.me_last_pgno * pages.ms_psize + store->map_bytes > map.me_mapsize;
}

enum store_outcome store_commit(struct store *store, struct transaction *transaction)
{
    bool unknown = false;
    if (transaction->changed) {
        table_replace(transaction, TABLE_META, key_of_number(META_STATE), &transaction->state,
                      sizeof transaction->state);
    }
    if (transaction->changed && transaction->error == 0) {
        transaction_close_cursors(transaction);
        transaction->error = mdb_txn_commit(transaction->handle);
        transaction->handle = NULL;
        unknown = transaction->error != 0 && failed_at_commit_point(store);
        store->reopen_due = map_is_filling(store);
        /* A backup tool that was killed would otherwise keep freed pages from reuse for good. */
        mdb_reader_check(store->environment, NULL);
    }
    store_end(store, transaction);
    if (unknown) {
        reopen(store);
        return STORE_UNKNOWN;
    }
    return transaction->error == 0 ? STORE_COMMITTED : STORE_UNCHANGED;
}
