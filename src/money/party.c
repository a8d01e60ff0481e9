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

/* Payment accounts at other institutions may have no branch. */
static bool needs_branch(const struct party *party, enum presence presence)
{
    return presence == OPTIONAL || strcmp(party->account_type, "CACC") == 0 ||
           strcmp(party->account_type, "SVGS") == 0;
}

bool party_read(struct party *party, const struct fields *fields, enum presence presence)
{
    return fields_wire_form(fields, "ispb", presence, ispb_read, party->ispb) &&
           read_account_type(party, fields, presence) &&
           fields_wire_form(fields, "branch", needs_branch(party, presence) ? REQUIRED : OPTIONAL,
                            branch_read, party->branch) &&
           fields_wire_form(fields, "number", REQUIRED, account_number_read, party->number) &&
           fields_wire_form(fields, "tax_id", presence, tax_id_read, party->tax_id) &&
           fields_text(fields, "name", OPTIONAL, NAME_CHARACTERS_MAX, &party->name);
}

static const char *unless_empty(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

json_t *party_describe(const struct party *party)
{
    return json_pack("{s:s*, s:s*, s:s, s:s*, s:s*, s:s*}", "ispb", unless_empty(party->ispb),
                     "branch", unless_empty(party->branch), "number", party->number, "account_type",
                     party->account_type, "tax_id", unless_empty(party->tax_id), "name",
                     party->name);
}

u128 party_account(const struct party *party)
{
    return party->branch[0] != '\0' ? id_of_account(party->branch, party->number) : 0;
}
