// Makes one transfer and learns how it ended. See README.md.
import { setTimeout as sleep } from "node:timers/promises";

const { LASTRO_URL = "http://127.0.0.1:8080", LASTRO_TOKEN, TRIES = "6" } = process.env;

// One try: its outcome or not_sent, and why.
async function send(body) {
  try {
    const response = await fetch(`${LASTRO_URL}/v1/ledger/create_transfers`, {
      method: "POST",
      headers: { Authorization: `Bearer ${LASTRO_TOKEN}` },
      body,
      signal: AbortSignal.timeout(15000), // Longer than lastro's own deadline.
    });
    const answer = await response.json();
    if (response.ok) return [answer.results[0].outcome, answer.results[0].reason];
    // A status proves nothing: a proxy may have given it after the write was applied.
    if (answer.not_sent === true) return ["not_sent", answer.code];
  } catch {
    // A lost connection, a timeout or somebody else's page: all leave the write in doubt.
  }
  return ["unknown", "no_answer"];
}

async function settle(transfer) {
  const body = JSON.stringify({ transfers: [transfer] }); // Every try sends the same id.
  let verdict = ["not_sent"];
  for (let attempt = 0; attempt < Number(TRIES); attempt++) {
    if (attempt > 0) await sleep(Math.min(50 * 2 ** attempt, 3000));
    const [outcome, reason] = await send(body);
    if (outcome === "created" || outcome === "exists") return ["applied"];
    if (outcome === "failed") return ["failed", reason];
    // not_sent speaks for its own try, so it never clears the doubt of an earlier one.
    if (verdict[0] !== "unknown") verdict = [outcome === "not_sent" ? outcome : "unknown", reason];
  }
  return verdict;
}

// Ids and amounts stay strings, because a Number rounds past 2^53.
const [id, debit_account_id, credit_account_id, amount] = process.argv.slice(2);
if (!amount) throw new Error("usage: transfer.mjs ID DEBIT_ACCOUNT CREDIT_ACCOUNT AMOUNT");
const verdict = await settle({ id, debit_account_id, credit_account_id, amount, ledger: 1, code: 1 });
console.log(verdict.join(" "));
process.exitCode = { applied: 0, unknown: 3 }[verdict[0]] ?? 1;
