// Dead letters: messages that could not be handled or delivered, to be replayed or discarded.

import { actionButton } from "../action.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t, whole } from "../language.js";
import {
  badge,
  card,
  code,
  facts,
  failure,
  filters,
  heading,
  idLink,
  list,
  note,
  twoLines,
  when,
} from "../parts.js";

const payloadOf = (letter) => [
  letter.payload === null && note(t("It is not text, so it is shown in Base64.")),
  h("pre", null, letter.payload ?? letter.payload_base64),
];

// A list has no payloads, and nobody should close a letter unseen.
function laterPayload({ id }) {
  const node = h("div.payload");
  get(`dead-letters/${id}`).then(
    (letter) => fill(node, payloadOf(letter)),
    (problem) => fill(node, failure(problem)),
  );
  return node;
}

function remedies(letter) {
  const button = (verb, label, title, warning) =>
    actionButton(label, {
      title,
      warning,
      isGrave: verb === "discard",
      subject: () =>
        facts(
          [t("Event"), code(letter.event_type)],
          [t("Reason"), twoLines(code(letter.reason), letter.detail)],
          [t("Payload"), laterPayload(letter)],
        ),
      path: () => `dead-letters/${letter.id}/${verb}`,
    });
  return (
    letter.state === "open" && [
      button(
        "replay",
        t("Replay"),
        t("Replay this dead letter"),
        t("It is handled or sent again. Remove the cause first."),
      ),
      button(
        "discard",
        t("Discard"),
        t("Discard this dead letter"),
        t("It will never be handled, and it may carry money."),
      ),
    ]
  );
}

const COLUMNS = [
  [t("Created"), (each) => twoLines(when(each.created_at), idLink("letters", each.id))],
  [t("Event"), (each) => twoLines(code(each.event_type), each.source)],
  [t("Reason"), (each) => twoLines(code(each.reason), each.detail), "prose"],
  [t("State"), (each) => twoLines(badge(each.state), each.closed_by)],
  ["", remedies, "buttons"],
];

async function oneLetter(id) {
  const letter = await get(`dead-letters/${id}`);
  const details = facts(
    ["Id", code(letter.id)],
    [t("Created"), when(letter.created_at)],
    [t("Source"), [code(letter.source), " ", code(letter.target)]],
    [t("Event"), letter.event_type && twoLines(code(letter.event_type), letter.event_id)],
    [t("Reason"), twoLines(code(letter.reason), letter.detail)],
    [t("Attempts"), whole(letter.attempts)],
    [t("When"), when(letter.closed_at)],
    [t("Who"), letter.closed_by],
    [t("Why"), letter.note],
  );
  return [
    heading([t("Dead letter"), " ", badge(letter.state)], remedies(letter)),
    card(null, details),
    card(t("Payload"), payloadOf(letter)),
  ];
}

export async function letters(id, query) {
  if (id) return oneLetter(id);
  const states = ["state", t("State"), ["open", "replayed", "discarded", "all"]];
  return [
    heading(t("Dead letters"), filters("letters", query, states)),
    note(t("These messages could not be handled or delivered. Some may carry money.")),
    card(null, await list(COLUMNS, { path: "dead-letters", key: "dead_letters", query })),
  ];
}
