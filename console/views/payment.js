// One payment: who, how much, what happened to it and when, and its legs in the ledger.

import { get } from "../api.js";
import { h } from "../dom.js";
import { day, dayOf, fineClock, instant, t, word } from "../language.js";
import {
  badge,
  card,
  code,
  columns,
  facts,
  heading,
  idLink,
  money,
  note,
  raw,
  side,
  table,
  twoLines,
  when,
} from "../parts.js";
import { remedies } from "./remedies.js";

const EVENTS_MAX = 1000;

export const kindOf = (payment) =>
  payment.kind === "pix" || payment.kind === "ted"
    ? `${word(payment.kind)} · ${word(payment.direction)}`
    : word(payment.kind);

export const stateOf = (payment) => [badge(payment.state), payment.stuck && badge("stuck")];

const party = (title, who) =>
  who && [
    title,
    [
      twoLines(who.name, who.tax_id),
      h(
        "div.note",
        null,
        [who.ispb && `ISPB ${who.ispb}`, [who.branch, who.number].filter(Boolean).join("/")]
          .filter(Boolean)
          .join(" · "),
      ),
    ],
  ];

const details = (payment) =>
  facts(
    ["Id", code(payment.id)],
    ["EndToEndId", code(payment.end_to_end_id)],
    [t("Control number"), code(payment.control_number)],
    [t("Wallet"), idLink("wallets", payment.wallet_id)],
    [t("Payee's wallet"), idLink("wallets", payment.creditor_wallet_id)],
    [t("Original payment"), idLink("payments", payment.original_payment_id)],
    party(t("Payer"), payment.debtor) ?? [],
    party(t("Payee"), payment.creditor) ?? [],
    [t("Description"), payment.description],
    [t("Fee"), money(payment.fee)],
    [t("Reason"), code(payment.reason)],
    [t("The rail's reason"), code(payment.rail_reason)],
    [t("The ledger's reason"), code(payment.ledger_fault)],
    [t("Scheduled for"), payment.scheduled_for && day(payment.scheduled_for)],
    [t("Created"), when(payment.created_at)],
  );

// A stuck payment has an inquiry every minute.
function withoutRepeats(events) {
  const runs = [];
  for (const each of events) {
    const last = runs.at(-1);
    if (last?.event === each.event && last.code === each.code) {
      Object.assign(last, { count: last.count + 1, lastAt: each.at });
    } else {
      runs.push({ ...each, count: 1 });
    }
  }
  return runs;
}

function timeline({ states, events, actions, next }) {
  const moments = [
    ...actions.map((each) => [
      each.at,
      "person",
      twoLines([h("bdi", null, each.who), ": ", word(each.action)], each.reason),
    ]),
    ...states.map((each) => [each.at, "state", badge(each.state)]),
    ...withoutRepeats(events).map((each) => [
      each.at,
      "event",
      twoLines(
        [t("Event"), " ", code(each.event), " ", code(each.code)],
        each.count > 1 &&
          t("{count} times, the last at {time}", { count: each.count, time: instant(each.lastAt) }),
      ),
    ]),
  ].sort(([one], [other]) => Date.parse(one) - Date.parse(other));
  const items = moments.map(([at, kind, what], index) => {
    const isNewDay = index === 0 || dayOf(at) !== dayOf(moments[index - 1][0]);
    const time = h("time", { datetime: at }, twoLines(fineClock(at), isNewDay && day(dayOf(at))));
    return h(`li.${kind}`, null, time, h("div", null, what));
  });
  return [h("ol.timeline", null, items), next && note(t("Later events are left out."))];
}

const LEG_COLUMNS = [
  [t("Booked"), (leg) => when(leg.booked_at) ?? badge("pending")],
  [t("Leg"), (leg) => [code(String(leg.code)), " ", t(leg.description ?? "")]],
  [t("Mode"), (leg) => word(leg.mode)],
  [t("Debit"), (leg) => side(leg.debit.wallet_id ?? leg.debit.account)],
  [t("Credit"), (leg) => side(leg.credit.wallet_id ?? leg.credit.account)],
  [t("Transfer"), (leg) => idLink("transfers", leg.transfer_id)],
  [t("Amount"), (leg) => money(leg.amount), "number"],
];

export async function payment(id) {
  const story = await get(`payments/${id}/timeline`, { limit: EVENTS_MAX });
  const shown = story.payment;
  return [
    heading([kindOf(shown), " · ", money(shown.amount), " ", stateOf(shown)], remedies(shown)),
    columns(card(t("Payment"), details(shown)), card(t("Timeline"), timeline(story))),
    card(t("Ledger legs"), table(LEG_COLUMNS, story.legs, t("It has not touched the ledger."))),
    raw(t("As the API gives it"), story),
  ];
}
