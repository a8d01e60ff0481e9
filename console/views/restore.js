// The books halt when the ledger has what the records have forgotten, as after a restored backup.

import { actionButton } from "../action.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { ledgerInstant, t, whole, word } from "../language.js";
import { card, code, growingTable, heading, idLink, money, note, table } from "../parts.js";

const COLUMNS = [
  [t("Created"), (chain) => ledgerInstant(chain.timestamp), "tight"],
  [t("Payment"), (chain) => code(chain.payment_id)],
  [t("Description"), (chain) => t(chain.description ?? "")],
  [t("Mode"), (chain) => word(chain.mode)],
  [t("Amount"), (chain) => money(chain.amount), "number"],
];

const WALLET_COLUMNS = [
  [t("Wallet"), (wallet) => idLink("wallets", wallet.id)],
  [t("Ledger account"), (wallet) => idLink("accounts", wallet.ledger_account_id)],
];

export async function restore() {
  let page;
  let listed = 0;
  const rows = await growingTable(
    COLUMNS,
    async (after) => {
      page = await get("restore", { after });
      listed += page.chains.length;
      return { records: page.chains, next: page.has_more && page.through };
    },
    t("The records lack nothing that the ledger has."),
  );
  if (!page.halted) return h("p.notice.good", null, t("The books are not halted."));
  const adoption = actionButton(t("Adopt"), {
    title: t("Take these movements into the records"),
    warning: t(
      "The records will say what the ledger does. Only what is listed on this page is adopted.",
    ),
    subject: () => note(t("Movements listed: {count}.", { count: whole(listed) })),
    path: () => "restore/adopt",
    body: ({ reason }) => ({ reason, through: page.through }),
    isUnfinished: ({ body }) => body.has_more,
  });
  const resumption = actionButton(t("Resume"), {
    title: t("Allow debits again"),
    warning: t("Schedules will run, including any that was cancelled after the backup."),
    isGrave: true,
    path: () => "restore/resume",
  });
  return [
    heading(t("Halted books"), adoption, resumption),
    h("p", null, page.halted),
    note(
      t("First check that DATABASE_URL names the right database, and that no newer backup exists."),
    ),
    h(
      "p.notice.warning",
      null,
      t(
        "Adopt what is listed. Then redo what moved no money since the backup, cancelled schedules and blocked wallets above all, and replay the rail's events. Only then resume.",
      ),
    ),
    card(t("In the ledger, and not in the records"), rows),
    page.nameless_wallets.length > 0 &&
      card(
        t("Wallets that lost their holder, and stay blocked"),
        table(WALLET_COLUMNS, page.nameless_wallets),
      ),
  ];
}
