// Where the records, the ledger and the rail disagree, and the adjustment that mends each.

import { actionButton } from "../action.js";
import { call, get, session } from "../api.js";
import { h } from "../dom.js";
import { instant, t, whole, word } from "../language.js";
import {
  badge,
  card,
  code,
  facts,
  failure,
  field,
  filters,
  heading,
  idLink,
  list,
  money,
  note,
  select,
  side,
  table,
  twoLines,
  when,
} from "../parts.js";

// The kinds for which an operator must say which side is right.
const TWO_SIDED = [
  "unrecorded_transfer",
  "missing_transfer",
  "divergent_account",
  "divergent_wallet",
];

const LEG_COLUMNS = [
  [t("Debit"), (leg) => side(leg.debit)],
  [t("Credit"), (leg) => side(leg.credit)],
  [t("Booked in"), (leg) => (leg.records_only ? t("The records alone") : t("Ledger and records"))],
  [t("Amount"), (leg) => money(leg.amount), "number"],
];

function choices(finding) {
  const sides = [
    ["", ""],
    ["records", t("The records: undo the difference in the ledger")],
    ["ledger", t("The ledger: change the records")],
  ];
  const writeOff = h("input", { type: "checkbox", name: "write_off" });
  return [
    TWO_SIDED.includes(finding.kind) && field(t("Which is right"), select({ name: "keep" }, sides)),
    h("label.check", null, writeOff, t("Write off what the wallet has already spent")),
  ];
}

const adjustment = (finding) =>
  finding.state === "open" &&
  actionButton(t("Adjust"), {
    title: t("Adjust divergence {number}", { number: finding.number }),
    warning: t("This posts a compensation against the sink account. It cannot be undone."),
    isGrave: true,
    subject: () =>
      facts([t("Kind"), word(finding.kind)], [t("Difference"), money(finding.difference)]),
    fields: () => choices(finding),
    path: () => "adjustments",
    body: ({ write_off, ...fields }) => ({
      ...fields,
      finding: finding.number,
      write_off: write_off && true,
    }),
    preview: ({ body }) => table(LEG_COLUMNS, body.legs ?? [], t("No money moves.")),
  });

const unlessZero = (label, amount) =>
  Number(amount) !== 0 && h("div.note", null, `${label} `, money(amount));

const COLUMNS = [
  [t("Found"), (each) => twoLines(when(each.found_at), `#${each.number}`)],
  [t("Kind"), (each) => twoLines(word(each.kind), word(`${each.kind}.meaning`)), "prose"],
  [
    t("Concerns"),
    (each) =>
      facts(
        [t("Debit"), side(each.debit)],
        [each.kind === "divergent_wallet" ? t("Wallet") : t("Credit"), side(each.credit)],
        [t("Payment"), idLink("payments", each.payment_id)],
        [t("Transfer"), idLink("transfers", each.transfer_id)],
        [t("Rail"), code(each.rail_id)],
        [t("Adjustment"), idLink("payments", each.adjustment_id)],
      ),
  ],
  [t("State"), (each) => badge(each.state)],
  [
    t("Difference"),
    (each) => [
      money(each.difference),
      unlessZero(t("Held"), each.held_difference),
      unlessZero(t("Withheld"), each.withheld),
    ],
    "number",
  ],
  ["", adjustment, "buttons"],
];

function lastPass({ finished_at, checked }) {
  if (!finished_at) return t("No pass of reconciliation has ended yet.");
  return t("The last pass ended {time}. Checked: wallets {wallets}, transfers {transfers}.", {
    time: instant(finished_at),
    wallets: whole(checked.wallets ?? 0),
    transfers: whole(checked.transfers ?? 0),
  });
}

function checkButton() {
  const onclick = async () => {
    button.disabled = true;
    const detail = await call("POST", "reconciliation", { body: {} }).then(
      () => t("A pass has begun. Refresh to see when it has ended."),
      (problem) => failure(problem),
    );
    dispatchEvent(new CustomEvent("acted", { detail }));
  };
  const disabled = !session.status.may_administer;
  const button = h("button", { type: "button", disabled, onclick }, t("Check now"));
  return button;
}

export async function findings(_, query) {
  const [progress, rows] = await Promise.all([
    get("reconciliation"),
    list(COLUMNS, { path: "findings", key: "findings", query }),
  ]);
  const states = ["state", t("State"), ["open", "mended", "cleared", "all"]];
  return [
    heading(t("Divergences"), filters("findings", query, states), checkButton()),
    note(
      lastPass(progress),
      " ",
      t("A difference is what the ledger or the rail has beyond the records."),
    ),
    card(null, rows),
  ];
}
