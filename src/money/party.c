#include "money/party.h"

#include "money/ids.h"

static bool read_account_type(struct party *party, const struct fields *fields,
                              enum presence presence)
{
    const char *text = NULL;
    if (!fields_text(fields, "account_type", presence, NAME_CHARACTERS_MAX, &text)) {
        return false;
    }
    party->account_type = text != NULL ? account_type_find(text) : NULL;
    return text == NULL || party->account_type != NULL ||
           fields_refuse(fields, "account_type", "must be CACC, SVGS, TRAN, SLRY or OTHR");
}

struct needs {
    enum presence identity; /* Its ISPB, type and tax id. */
    enum presence account;  /* Its number and, unless its type says otherwise, its branch. */
    const char *(*read_tax_id)(const char *text, char *wire);
};

/* Payment accounts at other institutions may have no branch. */
static enum presence branch_presence(const struct party *party, struct needs needs)
{
    const char *type = needs.identity == REQUIRED ? party->account_type : NULL;
    bool has_one = type == NULL || strcmp(type, "CACC") == 0 || strcmp(type, "SVGS") == 0;
    return has_one ? needs.account : OPTIONAL;
}

static bool read_members(struct party *party, const struct fields *fields, struct needs needs)
{
    return fields_wire_form(fields, "ispb", needs.identity, ispb_read, party->ispb) &&
           read_account_type(party, fields, needs.identity) &&
           fields_wire_form(fields, "branch", branch_presence(party, needs), branch_read,
                            party->branch) &&
           fields_wire_form(fields, "number", needs.account, account_number_read, party->number) &&
           fields_wire_form(fields, "tax_id", needs.identity, needs.read_tax_id, party->tax_id) &&
           fields_text(fields, "name", OPTIONAL, NAME_CHARACTERS_MAX, &party->name);
}

bool party_read(struct party *party, const struct fields *fields, enum presence presence)
{
    return read_members(party, fields, (struct needs){presence, REQUIRED, tax_id_read});
}

bool party_read_delivered(struct party *party, const struct fields *fields)
{
    return read_members(party, fields, (struct needs){REQUIRED, REQUIRED, tax_id_read_shape});
}

bool party_read_claims(struct party *party, const struct fields *fields)
{
    return read_members(party, fields, (struct needs){OPTIONAL, OPTIONAL, tax_id_read_shape});
}

void party_recall(struct party *party, const json_t *described, struct arena *arena)
{
    struct denial ignored;
    *party = (struct party){0};
    party_read_claims(party, &(struct fields){described, "", &ignored});
    if (party->name != NULL) {
        party->name = arena_copy_text(arena, party->name, strlen(party->name));
    }
}

static bool check_claim(const char *name, bool is_made, const char *claimed, const char *found,
                        struct denial *denial)
{
    return !is_made || strcmp(claimed, found) == 0 ||
           deny(denial, 422, "creditor_mismatch", "creditor.%s is not that of the key", name);
}

bool party_check_claims(const struct party *claims, const struct party *found,
                        struct denial *denial)
{
    return check_claim("tax_id", claims->tax_id[0], claims->tax_id, found->tax_id, denial) &&
           check_claim("ispb", claims->ispb[0], claims->ispb, found->ispb, denial) &&
           check_claim("branch", claims->branch[0], claims->branch, found->branch, denial) &&
           check_claim("number", claims->number[0], account_number_significant(claims->number),
                       account_number_significant(found->number), denial) &&
           check_claim("account_type", claims->account_type != NULL, claims->account_type,
                       found->account_type, denial);
}

json_t *party_describe(const struct party *party)
{
    return json_pack("{s:s*, s:s*, s:s*, s:s*, s:s*, s:s*}", "ispb", unless_empty(party->ispb),
                     "branch", unless_empty(party->branch), "number", unless_empty(party->number),
                     "account_type", party->account_type, "tax_id", unless_empty(party->tax_id),
                     "name", party->name);
}

u128 party_account(const struct party *party)
{
    return party->number[0] != '\0' ? id_of_account(party->branch, party->number) : 0;
}
