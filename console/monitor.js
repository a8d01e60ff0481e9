// Polls the instance while somebody is signed in, and announces each reading as a "reading" event.

import { call, get, hasToken, session } from "./api.js";
import { Interval, parse } from "./metrics.js";

const READING_MS = 1000;
const READING_TIMEOUT_MS = 5000;
const COUNTING_MS = 10_000;
const COUNT_MAX = 100;

// Rates and quantiles cover this long, so that light traffic still draws a line.
const SMOOTHING_MS = 5500;

/** What waits for a person: its view, which is also its name, and where it is listed and measured. */
const QUEUES = [
  { name: "stuck", path: "stuck-payments", key: "payments", gauge: "lastro_payments_stuck" },
  { name: "findings", path: "findings", key: "findings", gauge: "lastro_findings_open" },
  { name: "suspense", path: "suspense", key: "payments" },
  { name: "letters", path: "dead-letters", key: "dead_letters", gauge: "lastro_dead_letters_open" },
];

/** `counts` has {count, isMore} for each queue whose length is known. */
export const live = { interval: null, at: null, problem: null, counts: {} };

const readings = [];

export async function read() {
  // Signing in may be slow. After it, a silence has to be noticed soon.
  const options = session.status ? { timeoutMs: READING_TIMEOUT_MS } : {};
  const ask = async (path) => (await call("GET", path, options)).body;
  try {
    const [status, text] = await Promise.all([ask("status"), ask("metrics")]);
    const reading = { at: Date.now(), metrics: parse(text) };
    readings.push(reading);
    while (readings.length > 2 && readings[0].at < reading.at - SMOOTHING_MS) readings.shift();
    if (!hasToken()) return;
    Object.assign(session, { status, hasMoney: reading.metrics.has("lastro_payments_total") });
    Object.assign(live, {
      interval: new Interval(readings[0], reading),
      at: reading.at,
      problem: null,
    });
  } catch (problem) {
    live.problem = problem;
  }
  dispatchEvent(new Event("reading"));
}

// The lists are asked, because gauges lag behind an action. A gauge only says how long a long one is.
async function countQueue({ name, path, key, gauge }) {
  try {
    const page = await get(path, { limit: COUNT_MAX });
    const measured = page.next && gauge ? live.interval.value(gauge) : 0;
    const count = Math.max(page[key].length, measured);
    live.counts[name] = { count, isMore: Boolean(page.next) && measured <= COUNT_MAX };
  } catch {
    delete live.counts[name];
  }
}

export async function count() {
  if (!session.hasMoney) return;
  await Promise.all(QUEUES.map(countQueue));
  dispatchEvent(new Event("counted"));
}

function repeat(job, pauseMs) {
  setTimeout(async () => {
    if (hasToken() && session.status) await job();
    repeat(job, pauseMs);
  }, pauseMs);
}

repeat(read, READING_MS);
repeat(count, COUNTING_MS);
