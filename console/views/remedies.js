// What an operator can do about one payment.

import { actionButton } from "../action.js";
import { get, Problem } from "../api.js";
import { h } from "../dom.js";
import { t, word } from "../language.js";
import {
  accountOf,
  badge,
  code,
  facts,
  field,
  idLink,
  isUuid,
  money,
  twoLines,
  when,
} from "../parts.js";

/** A request that waits for a second operator. */
export const proposalOf = ({ proposal }) =>
  proposal &&
  twoLines(
    [
      h("bdi", null, proposal.who),
      ": ",
      word(proposal.to === "settle" ? "payment.propose_settling" : "payment.propose_release"),
    ],
    [h("bdi", null, proposal.reason), " · ", when(proposal.at)],
  );

const party = (who) => who?.name && twoLines(who.name, who.tax_id);

const summary = (payment) =>
  facts(
    [t("Payment"), code(payment.id)],
    ["EndToEndId", code(payment.end_to_end_id)],
    [t("Amount"), money(payment.amount)],
    [t("Payer"), party(payment.debtor)],
    [t("Payee"), party(payment.creditor)],
    [t("Why it waits"), payment.reason && word(payment.reason)],
    [t("Request"), proposalOf(payment)],
  );

// A dry run stops short of the ledger, so its answer has the state from before.
const outcome = (state, { body }, ...more) =>
  facts(
    [t("State"), badge(state)],
    [t("Amount"), money(body.amount)],
    [t("Wallet"), idLink("wallets", body.wallet_id)],
    ...more,
  );

function override(payment, verb, label, title, warning) {
  const isFirst = (answer) => answer.status === 202;
  return actionButton(label, {
    title,
    warning,
    isGrave: true,
    subject: () => summary(payment),
    path: () => `stuck-payments/${payment.id}/${verb}`,
    preview: (answer) =>
      isFirst(answer)
        ? t(
            "Your request is recorded, and waits 24 hours for another operator to ask for the same.",
          )
        : [
            t("Another operator has asked for the same, so it takes effect at once."),
            outcome(verb === "settle" ? "settled" : "failed", answer),
          ],
    done: (answer) =>
      isFirst(answer)
        ? t("Recorded. Another operator must now ask for the same, with a token of their own.")
        : t("The payment is resolved."),
  });
}

const overrides = (payment) => [
  override(
    payment,
    "settle",
    t("Settle"),
    t("Settle this payment"),
    t("The money leaves the wallet for good. Do this only if the rail has confirmed that it paid."),
  ),
  override(
    payment,
    "release",
    t("Release"),
    t("Release this payment's hold"),
    t("The money goes back to the wallet. If the rail did pay, the institution loses it."),
  ),
];

async function findWallet(text) {
  if (isUuid(text)) return text;
  const account = accountOf(text);
  const [wallet] = account ? (await get("wallets", account)).wallets : [];
  if (wallet) return wallet.id;
  throw new Problem(404, { code: "wallet_not_found", detail: t("Nothing matches.") });
}

const suspenseRemedies = (payment) => [
  actionButton(t("Assign"), {
    title: t("Give this credit to a wallet"),
    warning: t("The whole amount becomes the wallet's, with no fee."),
    subject: () => summary(payment),
    fields: () =>
      field(t("Wallet id, or branch/number"), h("input", { name: "wallet_id", required: true })),
    body: async (fields) => ({ ...fields, wallet_id: await findWallet(fields.wallet_id ?? "") }),
    path: () => `suspense/${payment.id}/assign`,
    preview: async (answer) => {
      const { holder } = await get(`wallets/${answer.body.wallet_id}`);
      return outcome("received", answer, [t("Holder"), twoLines(holder.name, holder.tax_id)]);
    },
  }),
  actionButton(t("Return"), {
    title: t("Return this credit to its payer"),
    warning: t("The whole amount goes back over the rail."),
    subject: () => summary(payment),
    path: () => `suspense/${payment.id}/return`,
    preview: (answer) => outcome("processing", answer),
  }),
];

const cancellation = (payment) =>
  actionButton(t("Cancel"), {
    title: t("Cancel this scheduled payment"),
    warning: t("It will never be sent."),
    isGrave: true,
    needsOnlyWrite: true,
    subject: () => summary(payment),
    path: () => `payments/${payment.id}/cancel`,
  });

export function remedies(payment) {
  if (payment.state === "suspended") return suspenseRemedies(payment);
  if (payment.state === "scheduled") return cancellation(payment);
  const awaitsRail = payment.state === "processing" || payment.state === "review";
  return payment.stuck && awaitsRail ? overrides(payment) : null;
}
