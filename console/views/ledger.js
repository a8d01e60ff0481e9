// The ledger's own accounts and transfers, in its own units and under its own field names.

import { askLedger, session } from "../api.js";
import { h } from "../dom.js";
import { ledgerInstant, t, whole } from "../language.js";
import { card, code, facts, figures, growingTable, heading, idLink, note } from "../parts.js";

const PAGE_ROWS = 20;

const posted = (account) => whole(BigInt(account.credits_posted) - BigInt(account.debits_posted));
const flags = (record) => code(record.flags.join(" "));

const SHARED_COLUMNS = [
  [t("Ledger"), (record) => record.ledger],
  [t("Code"), (record) => record.code],
  [t("Flags"), flags],
];

export const ACCOUNT_COLUMNS = [
  [t("Created"), (account) => ledgerInstant(account.timestamp), "tight"],
  [t("Account"), (account) => idLink("accounts", account.id)],
  ...SHARED_COLUMNS,
  [t("Credits less debits"), posted, "number"],
];

export const TRANSFER_COLUMNS = [
  [t("Created"), (transfer) => ledgerInstant(transfer.timestamp), "tight"],
  [t("Transfer"), (transfer) => idLink("transfers", transfer.id)],
  [t("Debit"), (transfer) => idLink("accounts", transfer.debit_account_id)],
  [t("Credit"), (transfer) => idLink("accounts", transfer.credit_account_id)],
  ...SHARED_COLUMNS,
  [t("Amount"), (transfer) => whole(transfer.amount), "number"],
];

const units = () =>
  session.hasMoney && note(t("Amounts are in the ledger's units. For wallets, 10,000 make R$1."));

function newest(layout, operation, { flags = [], ...filter } = {}) {
  return growingTable(layout, async (timestamp_max) => {
    const page = { ...filter, timestamp_max, limit: PAGE_ROWS + 1, flags: [...flags, "reversed"] };
    const records = await askLedger(operation, page);
    return { records: records.slice(0, PAGE_ROWS), next: records[PAGE_ROWS]?.timestamp };
  });
}

/** The "account" or "transfer", or undefined if the ledger says that it has none. */
export async function lookUp(kind, id) {
  const [result] = await askLedger(`lookup_${kind}s`, { ids: [id] });
  return result[kind];
}

const sharedFacts = (record) => [
  [t("Created"), ledgerInstant(record.timestamp)],
  ...SHARED_COLUMNS.map(([label, cell]) => [label, cell(record)]),
  ...["timestamp", "user_data_128", "user_data_64", "user_data_32"].map((name) => [
    name,
    code(String(record[name])),
  ]),
];

const missing = (id) =>
  h("p.notice.warning", null, t("The ledger has nothing with the id {id}.", { id }));

export async function ledger() {
  const [transferRows, accountRows] = await Promise.all([
    newest(TRANSFER_COLUMNS, "query_transfers"),
    newest(ACCOUNT_COLUMNS, "query_accounts"),
  ]);
  return [
    heading(t("Ledger")),
    units(),
    card(t("Newest transfers"), transferRows),
    card(t("Newest accounts"), accountRows),
  ];
}

export async function accounts(id) {
  const account = await lookUp("account", id);
  if (!account) return missing(id);
  const filter = { account_id: id, flags: ["debits", "credits"] };
  return [
    heading([t("Account"), " ", code(account.id)]),
    units(),
    figures(
      [t("Credits less debits"), posted(account)],
      [t("Credits posted"), whole(account.credits_posted)],
      [t("Debits posted"), whole(account.debits_posted)],
      [t("Credits pending"), whole(account.credits_pending)],
      [t("Debits pending"), whole(account.debits_pending)],
    ),
    card(null, facts(...sharedFacts(account))),
    card(t("Newest transfers"), await newest(TRANSFER_COLUMNS, "get_account_transfers", filter)),
  ];
}

export async function transfers(id) {
  const transfer = await lookUp("transfer", id);
  if (!transfer) return missing(id);
  const details = facts(
    [t("Amount"), whole(transfer.amount)],
    [t("Debit"), idLink("accounts", transfer.debit_account_id)],
    [t("Credit"), idLink("accounts", transfer.credit_account_id)],
    [t("Ends the hold"), transfer.pending_id !== "0" && idLink("transfers", transfer.pending_id)],
    [t("Timeout"), transfer.timeout > 0 && `${whole(transfer.timeout)} s`],
    ...sharedFacts(transfer),
  );
  return [heading([t("Transfer"), " ", code(transfer.id)]), units(), card(null, details)];
}
