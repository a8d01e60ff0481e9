// One box for everything: asks wherever the text could be, and goes straight to a single match.

import { get, session } from "../api.js";
import { h } from "../dom.js";
import { t } from "../language.js";
import { accountOf, card, failure, heading, isUuid, note, table } from "../parts.js";
import { ACCOUNT_COLUMNS, lookUp, TRANSFER_COLUMNS } from "./ledger.js";
import { PAYMENT_COLUMNS } from "./payments.js";
import { WALLET_COLUMNS } from "./wallets.js";

const MATCHES_MAX = 50;

const KINDS = {
  payments: [t("Payments"), PAYMENT_COLUMNS],
  wallets: [t("Wallets"), WALLET_COLUMNS],
  accounts: [t("Accounts"), ACCOUNT_COLUMNS],
  transfers: [t("Transfers"), TRANSFER_COLUMNS],
};

const listed = async (kind, query) => (await get(kind, { ...query, limit: MATCHES_MAX }))[kind];

/** Pairs of a kind and the promise of its matches, or of its one match. */
function* questions(text) {
  if (/^\d+$/.test(text)) {
    yield ["accounts", lookUp("account", text)];
    yield ["transfers", lookUp("transfer", text)];
  }
  if (!session.hasMoney) return;
  if (/^[\w-]+$/.test(text)) yield ["payments", listed("payments", { id: text })];
  if (isUuid(text)) {
    yield ["wallets", get(`wallets/${text}`)];
    return;
  }
  const account = accountOf(text);
  const taxId = text.replace(/[./-]/g, "").toUpperCase();
  if (account) yield ["wallets", listed("wallets", account)];
  if (/^(\d{11}|[0-9A-Z]{12}\d\d)$/.test(taxId))
    yield ["wallets", listed("wallets", { tax_id: taxId })];
  if (/\p{L}/u.test(text)) yield ["wallets", listed("wallets", { name: text })];
}

export async function search() {
  const text = history.state?.text ?? "";
  const found = { payments: [], wallets: [], accounts: [], transfers: [] };
  const problems = [];
  const gather = async ([kind, answer]) => {
    try {
      found[kind].push(...[(await answer) ?? []].flat());
    } catch (problem) {
      // Those say that the text names nothing of that kind. Any other failure says nothing.
      if (![400, 404, 422].includes(problem.status)) problems.push(problem);
    }
  };
  await Promise.all([...questions(text)].map(gather));

  const kinds = Object.keys(found).filter((kind) => found[kind].length > 0);
  const isCurrent = history.state?.text === text;
  if (isCurrent && problems.length === 0 && kinds.length === 1 && found[kinds[0]].length === 1) {
    location.replace(`#/${kinds[0]}/${found[kinds[0]][0].id}`);
    return null;
  }
  const results = kinds.map((kind) => {
    const [title, layout] = KINDS[kind];
    const isCut = found[kind].length >= MATCHES_MAX;
    return card(
      title,
      table(layout, found[kind]),
      isCut && note(t("There may be more. Narrow the search.")),
    );
  });
  return [
    heading([t("Search"), ": ", h("bdi", null, text)]),
    problems.length > 0 &&
      failure(problems[0], h("strong", null, " ", t("The search is incomplete."))),
    kinds.length + problems.length === 0 && card(null, h("p.empty", null, t("Nothing matches."))),
    results,
  ];
}
