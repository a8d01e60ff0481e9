// The first screen: what waits for a person, and this instance's live charts.

import { session } from "../api.js";
import { Chart } from "../chart.js";
import { fill, h } from "../dom.js";
import { duration, rough, t, whole, word } from "../language.js";
import { live } from "../monitor.js";
import { card, note, table } from "../parts.js";

const LANES = ["interactive", "bulk"];

const where =
  (label, ...values) =>
  (labels) =>
    values.includes(labels[label]);
const rate = (name, fits) => (interval) => interval.rate(name, fits);
const quantile = (share, name, fits) => (interval) => interval.quantile(share, name, fits);

const byLane = (measure) =>
  LANES.map((lane, index) => [
    word(lane),
    ["teal", "violet"][index],
    (interval) => measure(interval, where("lane", lane)),
  ]);

const isWrite = (labels) => labels.operation.startsWith("create_");
const payments = (...states) => rate("lastro_payments_total", where("state", ...states));
const outcomes = (...names) => rate("tbgw_events_total", where("outcome", ...names));

const breakerText = (state) => [t("Closed"), t("Half open"), t("Open")][state] ?? "";

const GATEWAY_CHARTS = [
  new Chart(t("Ledger calls a second"), [
    [t("Writes"), "teal", rate("tbgw_rpc_duration_ms_count", isWrite)],
    [t("Reads"), "violet", rate("tbgw_rpc_duration_ms_count", (labels) => !isWrite(labels))],
    [t("Errors"), "red", rate("tbgw_errors_total")],
  ]),
  new Chart(
    t("Ledger latency"),
    [
      ["p50", "teal", quantile(0.5, "tbgw_rpc_duration_ms")],
      ["p99", "amber", quantile(0.99, "tbgw_rpc_duration_ms")],
    ],
    { format: duration },
  ),
  new Chart(
    t("Mean batch size"),
    byLane((interval, lane) => interval.mean("tbgw_batch_size_estimate", lane)),
  ),
  new Chart(t("Accounts and transfers a second"), [
    [t("Applied"), "teal", outcomes("created", "exists")],
    [t("Refused"), "amber", outcomes("failed")],
    [t("Unknown"), "red", outcomes("unknown")],
  ]),
  new Chart(
    t("Calls waiting in each lane"),
    byLane((interval, lane) => interval.value("tbgw_lane_queued", lane)),
    { top: 2 },
  ),
  new Chart(
    t("Breakers"),
    byLane((interval, lane) => interval.value("tbgw_breaker_state", lane)),
    { format: breakerText, top: 2 },
  ),
];

const MONEY_CHARTS = [
  new Chart(t("Payments a second"), [
    [t("Received"), "teal", payments("received")],
    [t("Settled"), "violet", payments("settled")],
    [t("Failed"), "red", payments("failed")],
  ]),
  new Chart(
    t("Database latency, p99"),
    [
      [t("Batch"), "teal", quantile(0.99, "lastro_db_run_ms")],
      [t("Wait"), "amber", quantile(0.99, "lastro_db_wait_ms")],
    ],
    { format: duration },
  ),
  new Chart(
    t("Events waiting to be delivered"),
    [[t("All sinks"), "teal", (interval) => interval.value("lastro_events_backlog")]],
    { top: 2 },
  ),
];

const charts = () => (session.hasMoney ? [...MONEY_CHARTS, ...GATEWAY_CHARTS] : GATEWAY_CHARTS);

const QUEUE_TITLES = {
  stuck: t("Stuck payments"),
  findings: t("Open divergences"),
  suspense: t("Credits in suspense"),
  letters: t("Open dead letters"),
};

const tiles = new Map(
  Object.entries(QUEUE_TITLES).map(([name, title]) => [
    name,
    h("a.tile", { href: `#/${name}` }, h("span", null, title), h("strong", null, "?")),
  ]),
);
const attention = h("div.figures", null, [...tiles.values()]);
const lanes = h("div");

export const countText = ({ count, isMore }) => `${whole(count)}${isMore ? "+" : ""}`;

function drawAttention() {
  for (const [name, tile] of tiles) {
    const counted = live.counts[name];
    tile.classList.toggle("warning", counted?.count > 0);
    tile.classList.toggle("good", counted?.count === 0);
    tile.lastChild.firstChild.data = counted ? countText(counted) : "?";
  }
}

function drawLanes({ interval }) {
  const value = (name, lane) => interval.value(name, where("lane", lane));
  const state = (isWell, text) => h(`span.badge.${isWell ? "good" : "bad"}`, null, text);
  const connection = (up) => state(up, up ? t("Connected") : t("Down"));
  const breaker = (level) => state(level === 0, breakerText(level));
  const slowest = (name) => (lane) => {
    const ms = interval.quantile(0.99, name, where("lane", lane));
    return ms === null ? "–" : duration(ms);
  };
  const batches = (lane) =>
    rough(interval.rate("tbgw_batch_size_estimate_count", where("lane", lane)) ?? 0);
  const layout = [
    [t("Lane"), word],
    [t("Session"), (lane) => connection(value("tbgw_lane_up", lane))],
    [t("Breaker"), (lane) => breaker(value("tbgw_breaker_state", lane))],
    [t("Batches a second"), batches, "number"],
    [t("Wait, p99"), slowest("tbgw_queue_wait_ms"), "number"],
    [t("Round trip, p99"), slowest("tbgw_tb_roundtrip_ms"), "number"],
    [t("Calls resent"), (lane) => whole(value("tbgw_retries_total", lane)), "number"],
    [
      t("Sessions replaced"),
      (lane) => whole(value("tbgw_client_recreations_total", lane)),
      "number",
    ],
  ];
  fill(lanes, table(layout, LANES));
}

function draw() {
  for (const chart of charts()) chart.draw();
  drawLanes(live);
}

addEventListener("counted", drawAttention);
addEventListener("reading", () => {
  if (live.problem) return;
  for (const chart of charts()) chart.record(live.at, live.interval);
  if (lanes.isConnected) draw();
});

export async function overview() {
  draw();
  drawAttention();
  return [
    session.hasMoney && attention,
    h(
      "div.charts",
      null,
      charts().map((chart) => chart.node),
    ),
    card(t("Lanes"), lanes),
    note(t("Charts show this instance alone, for up to 10 minutes since you opened the page.")),
  ];
}
