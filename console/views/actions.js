// Who did what, and why.

import { t, word } from "../language.js";
import { card, code, heading, idLink, isUuid, list, when } from "../parts.js";

const VIEWS = { wallet: "wallets", dead_letter: "letters", webhook: "webhooks" };
const OF_PAYMENTS = /^(payment|suspense|schedule|reserve|books)\./;

function subjectOf({ action, subject }) {
  const view = OF_PAYMENTS.test(action) ? "payments" : VIEWS[action.split(".")[0]];
  return view && isUuid(subject) ? idLink(view, subject) : code(subject);
}

const COLUMNS = [
  [t("When"), (each) => when(each.at)],
  [t("Who"), (each) => each.who],
  [t("What"), (each) => word(each.action)],
  [t("Subject"), subjectOf],
  [t("Why"), (each) => each.reason, "prose"],
];

export const actionList = (subject) =>
  list(COLUMNS, { path: "actions", key: "actions", query: { subject } });

export const actions = async () => [heading(t("Operator actions")), card(null, await actionList())];
