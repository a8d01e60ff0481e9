#include "ledger/embedded/index.h"

#include <stdlib.h>

#include "ledger/embedded/mix.h"

/* A posting is a u128: the term above the timestamp. A run is stored as chunks of them. */
enum { CHUNK_POSTINGS = VALUE_BYTES_MAX / sizeof(u128) };

/* Above every posting, since timestamps have 63 bits. */
#define NO_POSTING U128_MAX

static u128 posting_of(uint64_t term, uint64_t timestamp)
{
    return (u128)term << 64 | timestamp;
}

static uint64_t run_name(enum book book, size_t level, uint64_t number)
{
    return (uint64_t)book << 56 | (uint64_t)level << 48 | number;
}

static struct key chunk_key(uint64_t run, u128 last_posting)
{
    return key_of_triple(run, (uint64_t)(last_posting >> 64), (uint64_t)last_posting);
}

static size_t chunk_length(struct row chunk)
{
    return chunk.size / sizeof(u128);
}

static u128 chunk_posting(struct row chunk, size_t position)
{
    u128 posting;
    memcpy(&posting, chunk.value + position * sizeof posting, sizeof posting);
    return posting;
}

static u128 chunk_last(struct row chunk)
{
    return posting_of(key_word(chunk.key, 1), key_word(chunk.key, 2));
}

static size_t chunk_count_below(struct row chunk, u128 posting)
{
    size_t low = 0;
    for (size_t high = chunk_length(chunk); low < high;) {
        size_t middle = (low + high) / 2;
        if (chunk_posting(chunk, middle) < posting) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* The run's first chunk that ends at or after `posting`; if `reversed`, its last at or before. */
static struct row chunk_seek(struct transaction *transaction, uint64_t run, u128 posting,
                             bool reversed)
{
    struct row chunk = table_seek(transaction, TABLE_INDEX, chunk_key(run, posting), reversed);
    return chunk.key != NULL && key_word(chunk.key, 0) == run ? chunk : (struct row){0};
}

static void chunk_write(struct transaction *transaction, uint64_t run, const u128 *postings,
                        size_t count)
{
    table_replace(transaction, TABLE_INDEX, chunk_key(run, postings[count - 1]), postings,
                  count * sizeof *postings);
}

uint64_t index_term(enum index_field field, u128 value)
{
    return mix(field, value);
}

#define COMMON_VALUES(record)                                                                      \
    [FIELD_USER_DATA_128] = (record).user_data_128, [FIELD_USER_DATA_64] = (record).user_data_64,  \
    [FIELD_USER_DATA_32] = (record).user_data_32, [FIELD_LEDGER] = (record).ledger,                \
    [FIELD_CODE] = (record).code

struct index_values index_values_of(struct transaction *transaction, enum book book,
                                    struct row record)
{
    if (book == BOOK_ACCOUNTS) {
        struct ledger_account account;
        row_copy(transaction, record, &account, sizeof account);
        return (struct index_values){{COMMON_VALUES(account)}};
    }
    struct ledger_transfer transfer;
    row_copy(transaction, record, &transfer, sizeof transfer);
    return (struct index_values){{[FIELD_DEBIT_ACCOUNT] = transfer.debit_account_id,
                                  [FIELD_CREDIT_ACCOUNT] = transfer.credit_account_id,
                                  COMMON_VALUES(transfer)}};
}

/* Makes a run of the log's unindexed tail, and returns its number of chunks. */
static size_t index_tail(struct transaction *transaction, enum book book)
{
    struct stored_index *index = &transaction->state.indexes[book];
    struct buffer gathered = {0};
    buffer_reserve(&gathered, VALUE_BYTES_MAX);
    enum table log = book_log(book);
    for (struct row row = table_seek(transaction, log, key_of_number(index->timestamp + 1), false);
         row.key != NULL; row = table_step(transaction, log, false)) {
        index->records++;
        index->timestamp = key_word(row.key, 0);
        struct index_values values = index_values_of(transaction, book, row);
        for (enum index_field field = 0; field < FIELD_COUNT; field++) {
            if (values.of[field] != 0) {
                u128 posting = posting_of(index_term(field, values.of[field]), index->timestamp);
                buffer_append(&gathered, &posting, sizeof posting);
            }
        }
    }
    u128 *postings = (u128 *)gathered.data;
    size_t count = gathered.size / sizeof *postings;
    qsort(postings, count, sizeof *postings, u128_compare);

    /* Two fields of one record can share a term. Merging resumes after a posting, so none may
     * appear twice. */
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (distinct == 0 || postings[i] != postings[distinct - 1]) {
            postings[distinct++] = postings[i];
        }
    }
    uint64_t run = run_name(book, 0, index->runs[0]++);
    for (size_t done = 0; done < distinct; done += CHUNK_POSTINGS) {
        size_t left = distinct - done;
        chunk_write(transaction, run, postings + done,
                    left < CHUNK_POSTINGS ? left : CHUNK_POSTINGS);
    }
    buffer_release(&gathered);
    return distinct / CHUNK_POSTINGS + 1;
}

/* One of the runs being merged. It has a copy of its chunk, as writing moves rows. */
struct source {
    uint64_t run;
    size_t position;
    size_t length;
    u128 postings[CHUNK_POSTINGS];
};

/* Moves to the first posting above `after`, and returns it. */
static u128 source_seek(struct transaction *transaction, struct source *source, u128 after)
{
    struct row chunk = chunk_seek(transaction, source->run, after + 1, false);
    if (chunk.key == NULL) {
        return NO_POSTING;
    }
    source->position = chunk_count_below(chunk, after + 1);
    source->length = chunk_length(chunk);
    if (source->position == source->length || source->length > CHUNK_POSTINGS) {
        transaction_fail(transaction, MDB_CORRUPTED);
        return NO_POSTING;
    }
    memcpy(source->postings, chunk.value, source->length * sizeof(u128));
    return source->postings[source->position];
}

/* Takes up to a chunk of the lowest postings. `heads` has each source's next. */
static size_t merge_chunk(struct transaction *transaction, struct source *sources, u128 *heads,
                          u128 *merged)
{
    size_t count = 0;
    while (count < CHUNK_POSTINGS) {
        size_t lowest = 0;
        for (size_t i = 1; i < INDEX_FANOUT; i++) {
            lowest = heads[i] < heads[lowest] ? i : lowest;
        }
        if (heads[lowest] == NO_POSTING) {
            break;
        }
        /* The sources follow one another in time, so this one's share of the term goes whole. */
        struct source *source = &sources[lowest];
        u128 term_end = heads[lowest] | UINT64_MAX;
        while (count < CHUNK_POSTINGS && heads[lowest] < term_end) {
            merged[count++] = heads[lowest];
            heads[lowest] = ++source->position < source->length
                                ? source->postings[source->position]
                                : source_seek(transaction, source, heads[lowest]);
        }
    }
    return count;
}

/* Carries on merging the oldest runs of `level` into the next, from where the output ends. */
static void merge(struct transaction *transaction, enum book book, size_t level, size_t chunks_max)
{
    uint64_t *runs = transaction->state.indexes[book].runs;
    uint64_t first = runs[level + 1] * INDEX_FANOUT;
    if (runs[level] < first + INDEX_FANOUT) {
        return;
    }
    uint64_t output = run_name(book, level + 1, runs[level + 1]);
    struct row end = chunk_seek(transaction, output, NO_POSTING, true);
    u128 after = end.key != NULL ? chunk_last(end) : 0;
    struct source sources[INDEX_FANOUT];
    u128 heads[INDEX_FANOUT];
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        sources[i].run = run_name(book, level, first + i);
        heads[i] = source_seek(transaction, &sources[i], after);
    }
    for (size_t chunks = 0; chunks < chunks_max; chunks++) {
        u128 merged[CHUNK_POSTINGS];
        size_t count = merge_chunk(transaction, sources, heads, merged);
        if (count > 0) {
            chunk_write(transaction, output, merged, count);
        }
        if (count < CHUNK_POSTINGS) {
            runs[level + 1]++;
            return;
        }
    }
}

static void discard_merged(struct transaction *transaction, enum book book, size_t level,
                           size_t chunks_max)
{
    uint64_t in_use = transaction->state.indexes[book].runs[level + 1] * INDEX_FANOUT;
    for (size_t chunks = 0; chunks < chunks_max; chunks++) {
        struct row chunk =
            table_seek(transaction, TABLE_INDEX, chunk_key(run_name(book, level, 0), 0), false);
        if (chunk.key == NULL || key_word(chunk.key, 0) >= run_name(book, level, in_use)) {
            return;
        }
        table_delete(transaction, TABLE_INDEX,
                     chunk_key(key_word(chunk.key, 0), chunk_last(chunk)));
    }
}

void index_update(struct transaction *transaction, enum book book, uint64_t run_records)
{
    uint64_t indexed = transaction->state.indexes[book].records;
    if (table_count(transaction, book_log(book)) < indexed + run_records) {
        return;
    }
    /* Every level works at twice the pace of the input: none falls behind, and none stalls. */
    size_t chunks_max = 2 * index_tail(transaction, book);
    for (size_t level = 0; level + 1 < INDEX_LEVELS; level++) {
        discard_merged(transaction, book, level, chunks_max);
        merge(transaction, book, level, chunks_max);
    }
}

static uint64_t first_in_use(const uint64_t *runs, size_t level)
{
    return level + 1 < INDEX_LEVELS ? runs[level + 1] * INDEX_FANOUT : 0;
}

uint64_t index_run_count(const struct transaction *transaction, enum book book)
{
    const uint64_t *runs = transaction->state.indexes[book].runs;
    uint64_t count = 0;
    for (size_t level = 0; level < INDEX_LEVELS; level++) {
        count += runs[level] - first_in_use(runs, level);
    }
    return count;
}

uint64_t index_run_at(const struct transaction *transaction, enum book book, uint64_t position)
{
    const uint64_t *runs = transaction->state.indexes[book].runs;
    size_t level = INDEX_LEVELS - 1;
    for (; level > 0 && first_in_use(runs, level) + position >= runs[level]; level--) {
        position -= runs[level] - first_in_use(runs, level);
    }
    return run_name(book, level, first_in_use(runs, level) + position);
}

uint64_t index_seek(struct transaction *transaction, struct index_cursor *cursor, uint64_t from,
                    bool reversed)
{
    u128 wanted = posting_of(cursor->term, from);
    struct row *chunk = &cursor->chunk;
    if (chunk->key == NULL || wanted < chunk_posting(*chunk, 0) || wanted > chunk_last(*chunk)) {
        *chunk = chunk_seek(transaction, cursor->run, wanted, false);
        if (reversed && (chunk->key == NULL || wanted < chunk_posting(*chunk, 0))) {
            *chunk = chunk_seek(transaction, cursor->run, wanted, true);
        }
    }
    if (chunk->key == NULL) {
        return 0;
    }
    size_t position =
        reversed ? chunk_count_below(*chunk, wanted + 1) - 1 : chunk_count_below(*chunk, wanted);
    u128 found = position < chunk_length(*chunk) ? chunk_posting(*chunk, position) : 0;
    return found >> 64 == cursor->term ? (uint64_t)found : 0;
}
