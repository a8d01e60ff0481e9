/* The stored format: LMDB tables with big-endian keys and little-endian values. Any change here,
 * or to the terms in index.c, needs a new version. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "ledger/records.h"

enum { FORMAT_VERSION = 1 };

enum table {
    TABLE_META,         /* META_* -> see below */
    TABLE_ACCOUNT_LOG,  /* timestamp -> the account as it was created */
    TABLE_TRANSFER_LOG, /* timestamp -> the transfer, or a transfer_with_history */
    TABLE_ACCOUNTS,     /* id -> the account, unless the journal has it newer */
    TABLE_JOURNAL,      /* sequence number of the first -> changed accounts */
    TABLE_TRANSFER_IDS, /* id -> timestamp, or 0 if a failure consumed the id */
    TABLE_ENDED_HOLDS,  /* a pending transfer's timestamp -> what a post of it now answers */
    TABLE_EXPIRIES,     /* time of expiry, a pending transfer's timestamp -> nothing */
    TABLE_INDEX,        /* run, its last posting here -> postings */
    TABLE_COUNT,
};

enum meta_key {
    META_VERSION, /* A uint64_t, at this place in every version. */
    META_STATE,   /* A stored_state. */
};

/* The two logs, which only grow, in timestamp order. Each has an index. */
enum book { BOOK_ACCOUNTS, BOOK_TRANSFERS, BOOK_COUNT };

static inline enum table book_log(enum book book)
{
    return book == BOOK_ACCOUNTS ? TABLE_ACCOUNT_LOG : TABLE_TRANSFER_LOG;
}

enum { INDEX_LEVELS = 8, INDEX_FANOUT = 16 };

struct stored_index {
    uint64_t records;            /* How many of the log's first records are indexed. */
    uint64_t timestamp;          /* The last of those. */
    uint64_t runs[INDEX_LEVELS]; /* Runs ever completed on each level. */
};

struct stored_state {
    uint64_t clock; /* The last timestamp given out. */
    uint64_t journal_start;
    uint64_t journal_end;
    struct stored_index indexes[BOOK_COUNT];
};

struct stored_balances {
    u128 debits_pending;
    u128 debits_posted;
    u128 credits_pending;
    u128 credits_posted;
};

/* Kept in place of the bare transfer when either account has the history flag. */
struct transfer_with_history {
    struct ledger_transfer transfer;
    struct stored_balances debit_account;
    struct stored_balances credit_account;
};

/* The largest value that takes a single page. LMDB has to search its free list for anything that
 * needs neighbouring pages, which gets slow as the file fragments. */
enum { VALUE_BYTES_MAX = 4080 };

/* One to three numbers. */
struct key {
    uint64_t words[3];
    size_t size;
};

static inline struct key key_of_number(uint64_t number)
{
    return (struct key){{htobe64(number)}, 8};
}

static inline struct key key_of_id(u128 id)
{
    return (struct key){{htobe64((uint64_t)(id >> 64)), htobe64((uint64_t)id)}, 16};
}

static inline struct key key_of_pair(uint64_t first, uint64_t second)
{
    return (struct key){{htobe64(first), htobe64(second)}, 16};
}

static inline struct key key_of_triple(uint64_t first, uint64_t second, uint64_t third)
{
    return (struct key){{htobe64(first), htobe64(second), htobe64(third)}, 24};
}

static inline uint64_t key_word(const uint8_t *key, size_t position)
{
    uint64_t word;
    memcpy(&word, key + position * sizeof word, sizeof word);
    return be64toh(word);
}
