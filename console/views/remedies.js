// What an operator can do about one payment.

import { actionButton } from "../action.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { t } from "../language.js";
import { badge, code, facts, field, idLink, money, twoLines } from "../parts.js";

const summary = (payment) =>
  facts(
    [t("Payment"), code(payment.id)],
    [t("Amount"), money(payment.amount)],
    [t("Payer"), payment.debtor?.name],
    [t("Payee"), payment.creditor?.name],
  );

const outcome = ({ body }, ...more) =>
  facts(
    [t("State"), badge(body.state)],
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
            outcome(answer),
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

const suspenseRemedies = (payment) => [
  actionButton(t("Assign"), {
    title: t("Give this credit to a wallet"),
    warning: t("The whole amount becomes the wallet's, with no fee."),
    subject: () => summary(payment),
    fields: () => field(t("Wallet id"), h("input", { name: "wallet_id", required: true })),
    path: () => `suspense/${payment.id}/assign`,
    preview: async (answer) => {
      const { holder } = await get(`wallets/${answer.body.wallet_id}`);
      return outcome(answer, [t("Holder"), twoLines(holder.name, holder.tax_id)]);
    },
  }),
  actionButton(t("Return"), {
    title: t("Return this credit to its payer"),
    warning: t("The whole amount goes back over the rail."),
    subject: () => summary(payment),
    path: () => `suspense/${payment.id}/return`,
    preview: outcome,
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
