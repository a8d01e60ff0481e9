// Lists of payments: all of them, and those that are stuck, scheduled or in suspense.

import { h } from "../dom.js";
import { ago, day, t } from "../language.js";
import {
  badge,
  card,
  filters,
  heading,
  idLink,
  list,
  money,
  note,
  reason,
  twoLines,
  when,
} from "../parts.js";
import { kindOf, payment, stateOf } from "./payment.js";
import { proposalOf, remedies } from "./remedies.js";

const STATES =
  "scheduled resolving pending processing review settled received suspended failed cancelled held captured released";
const KINDS = "pix ted internal escrow med funding adjustment opening";

const counterparty = (each) => (each.direction === "in" ? each.debtor : each.creditor)?.name;

const identity = [
  t("Payment"),
  (each) => twoLines(idLink("payments", each.id), kindOf(each)),
  "tight",
];
const wallet = [t("Wallet"), (each) => idLink("wallets", each.wallet_id)];
const party = [
  t("Counterparty"),
  (each) => twoLines(counterparty(each), each.description),
  "prose",
];
const amount = [t("Amount"), (each) => money(each.amount), "number"];
const state = [t("State"), (each) => twoLines(stateOf(each), reason(each.reason))];
const age = [t("Created"), (each) => twoLines(when(each.created_at), ago(each.created_at))];
const tools = ["", remedies, "buttons"];

export const PAYMENT_COLUMNS = [
  [t("Created"), (each) => when(each.created_at)],
  identity,
  wallet,
  party,
  state,
  amount,
];

export async function payments(id, query) {
  if (id) return payment(id);
  const choices = [
    ["state", t("State"), ["", ...STATES.split(" ")]],
    ["kind", t("Kind"), ["", ...KINDS.split(" ")]],
    ["direction", t("Direction"), ["", "in", "out"]],
  ];
  return [
    heading(t("Payments"), filters("payments", query, ...choices)),
    query.wallet_id
      ? note(t("Wallet"), " ", idLink("wallets", query.wallet_id))
      : note(t("The newest minute comes first. Within a minute there is no order.")),
    card(null, await list(PAYMENT_COLUMNS, { path: "payments", key: "payments", query })),
  ];
}

export async function stuck() {
  const layout = [
    age,
    identity,
    wallet,
    party,
    [t("State"), (each) => [twoLines(badge(each.state), reason(each.reason)), proposalOf(each)]],
    amount,
    tools,
  ];
  const source = { path: "stuck-payments", key: "payments", empty: t("No payment is stuck.") };
  return [
    heading(t("Stuck payments")),
    note(
      t(
        "These have waited too long. lastro keeps asking, and their money stays held. Check the connector first: settling or releasing by hand takes two operators. A pending payment waits for the ledger, and resumes by itself.",
      ),
    ),
    card(null, await list(layout, source)),
  ];
}

export async function suspense() {
  const why = [t("Why it waits"), (each) => reason(each.reason)];
  const meantFor = [
    t("Meant for"),
    ({ creditor }) =>
      twoLines(
        h("span.tight", null, [creditor?.branch, creditor?.number].filter(Boolean).join("/")),
        creditor?.name,
      ),
    "prose",
  ];
  const layout = [age, identity, party, meantFor, why, amount, tools];
  const source = { path: "suspense", key: "payments", empty: t("Nothing is in suspense.") };
  return [
    heading(t("Suspense")),
    note(t("The rail settled these credits, and no wallet could take them.")),
    card(null, await list(layout, source)),
  ];
}

export async function schedules(_, query) {
  const layout = [
    [t("Scheduled for"), (each) => day(each.scheduled_for), "tight"],
    identity,
    wallet,
    party,
    [
      t("Next try"),
      (each) => twoLines(when(each.next_try_at), each.short_of_funds_at && badge("short_of_funds")),
    ],
    amount,
    tools,
  ];
  const source = { path: "schedules", key: "schedules", query, empty: t("Nothing is scheduled.") };
  return [heading(t("Schedules")), card(null, await list(layout, source))];
}
