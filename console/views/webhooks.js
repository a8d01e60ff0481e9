// Webhook endpoints, and each one's attempts at delivery.

import { get } from "../api.js";
import { duration, t, whole } from "../language.js";
import {
  badge,
  card,
  code,
  facts,
  filters,
  heading,
  link,
  list,
  table,
  twoLines,
  when,
} from "../parts.js";

const types = (webhook) => code(webhook.event_types.join(" "));

const COLUMNS = [
  [
    t("Endpoint"),
    (each) => twoLines(link(`webhooks/${each.id}`, each.url), each.description),
    "prose",
  ],
  [t("Events"), types],
  [t("State"), (each) => badge(each.state)],
  [t("Waiting"), (each) => whole(each.waiting), "number"],
];

const DELIVERY_COLUMNS = [
  [t("When"), (each) => when(each.ended_at)],
  [t("Event"), (each) => twoLines(code(each.event_type), each.event_id)],
  [t("Outcome"), (each) => badge(each.outcome)],
  [t("Answer"), (each) => twoLines(each.status && `HTTP ${each.status}`, each.error), "prose"],
  [t("Attempt"), (each) => each.attempt, "number"],
  [t("Took"), (each) => duration(each.duration_ms), "number"],
];

async function oneWebhook(id, query) {
  const path = `webhooks/${id}`;
  const [webhook, deliveries] = await Promise.all([
    get(path),
    list(DELIVERY_COLUMNS, {
      path: `${path}/deliveries`,
      key: "deliveries",
      query,
      cursor: "before",
    }),
  ]);
  const details = facts(
    [t("Endpoint"), code(webhook.url)],
    [t("Description"), webhook.description],
    [t("Events"), types(webhook)],
    [t("Waiting"), whole(webhook.waiting)],
  );
  return [
    heading(
      ["Webhook ", badge(webhook.state)],
      filters(path, query, ["outcome", t("Outcome"), ["", "delivered", "failed"]]),
    ),
    card(null, details),
    card(t("Deliveries"), deliveries),
  ];
}

export async function webhooks(id, query) {
  if (id) return oneWebhook(id, query);
  const { webhooks: all } = await get("webhooks");
  return [heading(t("Webhooks")), card(null, table(COLUMNS, all, t("No webhook is registered.")))];
}
