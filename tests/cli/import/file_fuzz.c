/* Files of wallets: each line is refused or kept, never both, and what is kept is in its wire form,
 * with a number and a ledger account of its own. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/map.h"
#include "brazil/amount.h"
#include "cli/import/file.h"
#include "money/ids.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void expect_wire_form(const char *(*read)(const char *text, char *wire), const char *text)
{
    char again[ACCOUNT_NUMBER_BYTES];
    ASSERT(read(text, again) == NULL && strcmp(text, again) == 0);
}

static void check_wallet(const struct wallet_line *wallet)
{
    expect_wire_form(branch_read, wallet->branch);
    expect_wire_form(account_number_read, wallet->number);
    expect_wire_form(tax_id_read, wallet->tax_id);
    if (wallet->ispb[0] != '\0') {
        expect_wire_form(ispb_read, wallet->ispb);
    }
    ASSERT(wallet->name[0] != '\0');
    ASSERT(wallet->account == id_of_account(wallet->branch, wallet->number));
    ASSERT(wallet->balance == -1 ? wallet->ledger_account != 0
                                 : wallet->balance >= 0 && wallet->balance <= AMOUNT_UNITS_MAX);
}

static void expect_new(struct map *seen, struct arena *arena, u128 key)
{
    ASSERT(map_find(seen, key) == NULL);
    map_put(seen, arena, key, seen);
}

static void check_file(struct wallet_file *file)
{
    struct map lines = {0}, accounts = {0}, ledger_accounts = {0};
    const struct wallet_line *wallets = (const void *)file->lines.data;
    for (size_t i = 0; i < file->lines.size / sizeof *wallets; i++) {
        check_wallet(&wallets[i]);
        expect_new(&lines, &file->arena, wallets[i].line);
        expect_new(&accounts, &file->arena, wallets[i].account);
        if (wallets[i].ledger_account != 0) {
            expect_new(&ledger_accounts, &file->arena, wallets[i].ledger_account);
        }
    }
    size_t count = wallet_file_sort_refusals(file);
    const struct line_refusal *refusals = (const void *)file->refusals.data;
    for (size_t i = 0; i < count; i++) {
        ASSERT(map_find(&lines, refusals[i].line) == NULL && refusals[i].cause[0] != '\0');
    }
    ASSERT(lines.count + count > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("wallets", 0);
    ASSERT(descriptor >= 0 && write(descriptor, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    struct wallet_file file = {0};
    struct error error;
    if (wallet_file_read(&file, path, &error)) {
        check_file(&file);
    }
    wallet_file_release(&file);
    close(descriptor);
    return 0;
}
