// Wallets, and one wallet's balance, statement and history.

import { actionButton } from "../action.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { t } from "../language.js";
import {
  badge,
  card,
  code,
  facts,
  figures,
  filters,
  heading,
  idLink,
  link,
  list,
  money,
  twoLines,
  when,
} from "../parts.js";
import { actionList } from "./actions.js";

const address = (wallet) => `${wallet.branch}/${wallet.number}`;

export const WALLET_COLUMNS = [
  [t("Wallet"), (wallet) => idLink("wallets", wallet.id)],
  [t("Holder"), (wallet) => wallet.holder.name, "prose"],
  [t("Branch/number"), address],
  [t("State"), (wallet) => badge(wallet.state)],
  [t("Created"), (wallet) => when(wallet.created_at)],
  [t("Balance"), (wallet) => money((wallet.recorded_balance ?? wallet.balance).total), "number"],
];

const ENTRY_COLUMNS = [
  [t("Booked"), (entry) => when(entry.booked_at)],
  [t("Payment"), (entry) => idLink("payments", entry.payment_id)],
  [t("Description"), (entry) => t(entry.description)],
  [t("Counterparty"), (entry) => twoLines(entry.counterparty_name, entry.message), "prose"],
  [t("Amount"), (entry) => money(entry.amount), "number"],
  [t("Balance"), (entry) => money(entry.balance), "number"],
];

function blocking(wallet) {
  const subject = () =>
    facts([t("Holder"), wallet.holder.name], [t("Branch/number"), address(wallet)]);
  const button = (verb, label, title, warning) =>
    actionButton(label, { title, warning, subject, path: () => `wallets/${wallet.id}/${verb}` });
  if (wallet.state === "active") {
    return button(
      "block",
      t("Block"),
      t("Block this wallet"),
      t("It cannot pay, and money for it goes to suspense."),
    );
  }
  return (
    wallet.state === "blocked" &&
    button("unblock", t("Unblock"), t("Unblock this wallet"), t("It can make payments again."))
  );
}

async function oneWallet(id) {
  const [wallet, entries, actions] = await Promise.all([
    get(`wallets/${id}`),
    list(ENTRY_COLUMNS, {
      path: `wallets/${id}/statement`,
      key: "entries",
      query: { order: "newest" },
    }),
    actionList(id),
  ]);
  const { balance, holder } = wallet;
  const details = facts(
    ["Id", code(wallet.id)],
    ["CPF/CNPJ", holder.tax_id],
    [t("Branch/number"), `${address(wallet)} · ISPB ${wallet.ispb}`],
    [t("Verified"), wallet.verified ? t("Yes") : t("No")],
    [t("Ledger account"), idLink("accounts", wallet.ledger_account_id)],
    [t("Created"), when(wallet.created_at)],
  );
  return [
    heading(
      [
        h("bdi", null, holder.name),
        " ",
        badge(wallet.state),
        balance.divergent && badge("divergent"),
      ],
      link(`payments?wallet_id=${id}`, t("Payments")),
      link(`schedules?wallet_id=${id}`, t("Schedules")),
      blocking(wallet),
    ),
    figures(
      [t("Available"), money(balance.available)],
      [t("Held"), money(balance.held)],
      [t("Withheld"), money(balance.withheld)],
      [t("Balance"), money(balance.total)],
    ),
    card(null, details),
    card(t("Statement"), entries),
    card(t("Operator actions"), actions),
  ];
}

export async function wallets(id, query) {
  if (id) return oneWallet(id);
  return [
    heading(
      t("Wallets"),
      filters("wallets", query, ["state", t("State"), ["", "active", "blocked", "closed"]]),
    ),
    card(null, await list(WALLET_COLUMNS, { path: "wallets", key: "wallets", query })),
  ];
}
