// Closed days, their reports, and closing another.

import { actionButton } from "../action.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { day, t, whole, word, yesterday } from "../language.js";
import {
  badge,
  card,
  code,
  columns,
  facts,
  field,
  heading,
  idLink,
  link,
  list,
  money,
  note,
  table,
  when,
} from "../parts.js";

const POLL_MS = 300;

const total = ({ count, amount }) => [money(amount), ` (${whole(count)})`];

const verdict = ({ tie_out, trial_balance, in_flight }) =>
  facts(
    [t("Tie-out with the rail"), badge(tie_out.status)],
    [t("Debits"), money(trial_balance.debits)],
    [t("Credits"), money(trial_balance.credits)],
    [t("In flight at midnight"), total(in_flight)],
    [t("With no COSIF code"), trial_balance.unmapped.map(word).join(", ")],
  );

const closing = () =>
  actionButton(t("Close a day"), {
    title: t("Close a day"),
    warning: t(
      "A closed day never changes. Match the rail's statement first: closing freezes the tie-out as it is.",
    ),
    isGrave: true,
    fields: () =>
      field(
        t("Day"),
        h("input", { type: "date", name: "day", value: yesterday(), required: true }),
      ),
    path: (fields) => `days/${fields.day}/close`,
    body: ({ reason }) => ({ reason }),
    isUnfinished: async ({ status }, progress) => {
      if (status !== 202) return false;
      fill(progress, note(t("Summing the day…")));
      await new Promise((resume) => setTimeout(resume, POLL_MS));
      return true;
    },
    preview: ({ body }) => [
      body.state === "closed" && h("p", null, t("That day is closed already.")),
      verdict(body),
    ],
    done: ({ body }) => t("{day} is closed.", { day: day(body.day) }),
  });

const DAY_COLUMNS = [
  [t("Day"), (each) => link(`days/${each.day}`, day(each.day))],
  [t("Tie-out with the rail"), (each) => badge(each.tie_out)],
  [t("When"), (each) => when(each.made_at)],
  [t("Who"), (each) => each.made_by],
];

const ACCOUNT_COLUMNS = [
  ["COSIF", (each) => code(each.cosif)],
  [t("Account"), (each) => word(each.account)],
  [t("Opening"), (each) => money(each.opening), "number"],
  [t("Debits"), (each) => money(each.debits), "number"],
  [t("Credits"), (each) => money(each.credits), "number"],
  [t("Closing"), (each) => money(each.closing), "number"],
];

const ITEM_COLUMNS = [
  [t("Since"), (each) => when(each.since)],
  [t("Payment"), (each) => idLink("payments", each.payment_id)],
  [t("Kind"), (each) => word(each.kind)],
  [t("Wallet"), (each) => idLink("wallets", each.wallet_id)],
  [t("Held"), (each) => money(each.held), "number"],
  [t("Amount"), (each) => money(each.amount), "number"],
];

async function oneDay(date) {
  const [report, items] = await Promise.all([
    get(`days/${date}`),
    list(ITEM_COLUMNS, { path: `days/${date}/in-flight`, key: "items" }),
  ]);
  const railColumns = [
    [t("Rail"), word],
    [word("in"), (rail) => total(report.tie_out[rail].in), "number"],
    [word("out"), (rail) => total(report.tie_out[rail].out), "number"],
  ];
  const signature = facts(
    [t("When"), when(report.made_at)],
    [t("Who"), report.made_by],
    [t("Why"), report.reason],
  );
  return [
    heading(`${t("Day close")} · ${day(report.day)}`),
    columns(card(null, verdict(report)), card(null, signature)),
    card(t("Booked on each rail"), table(railColumns, ["pix", "ted"])),
    card(t("Trial balance"), table(ACCOUNT_COLUMNS, report.trial_balance.accounts)),
    card(t("In flight at midnight"), items),
  ];
}

export async function days(date) {
  if (date) return oneDay(date);
  const rows = await list(DAY_COLUMNS, {
    path: "days",
    key: "days",
    empty: t("No day has been closed."),
  });
  return [heading(t("Day close"), closing()), card(null, rows)];
}
