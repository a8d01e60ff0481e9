// What the views are made of.

import { get, withQuery } from "./api.js";
import { fill, form, h } from "./dom.js";
import { instant, reais, t, word } from "./language.js";

const PAGE_ROWS = 50;

const TONES = {
  good: "settled received captured active enabled delivered replayed mended cleared agrees",
  warning: "review suspended open blocked partial_statement no_statement",
  bad: "failed stuck differs gone divergent",
  busy: "pending processing resolving held scheduled",
};

const toneOf = (code) => Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(code));

export const badge = (code) => h(`span.badge.${toneOf(code) ?? ""}`, null, word(code));
export const code = (text) => (text ? h("code", null, text) : null);
export const note = (...text) => h("p.note", null, text);
export const money = (amount) => h("span.money", null, reais(amount));
export const when = (at) => (at ? h("time", { datetime: at, title: at }, instant(at)) : null);

export const link = (path, ...text) => h("a", { href: `#/${path}` }, text);

/** A link to one record. Ids begin alike, so it shows the end of a long one. */
export function idLink(kind, id) {
  if (!id) return null;
  const text = id.length > 16 ? `…${id.slice(-12)}` : id;
  return h("a.id", { href: `#/${kind}/${encodeURIComponent(id)}`, title: id }, text);
}

export const isUuid = (text) => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text);

/** The branch and number in a text such as 0001/12345-6, or nothing. */
export function accountOf(text) {
  const [, branch, number] = text.match(/^(\d{1,4})\s*[/ ]\s*([\d-]+)$/) ?? [];
  return branch && { branch, number: number.replace("-", "") };
}

/** A payment's reason in words, with its code at hand. */
export const reason = (name) => name && h("span", { title: name }, word(name));

/** For what is either a wallet's id or the name of an account of the chart. */
export const side = (name) => (isUuid(name) ? idLink("wallets", name) : name && word(name));

export const twoLines = (first, second) => [
  h("div", null, first),
  second ? h("div.note", null, second) : null,
];

export const heading = (title, ...tools) =>
  h("header.heading", null, h("h1", null, title), h("div.tools", null, tools));

export const card = (title, ...content) =>
  h("section.card", { "aria-label": title }, title && h("h2", null, title), content);

export const columns = (...cards) => h("div.columns", null, cards);

/** Takes [label, value] pairs, and leaves out those with no value. */
export const facts = (...pairs) =>
  h(
    "dl",
    null,
    pairs
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => [h("dt", null, label), h("dd", null, value)]),
  );

export const figures = (...pairs) =>
  h(
    "div.figures",
    null,
    pairs.map(([label, value]) =>
      h("div.tile", null, h("span", null, label), h("strong", null, value)),
    ),
  );

export const raw = (title, record) =>
  h("details", null, h("summary", null, title), h("pre", null, JSON.stringify(record, null, 2)));

export function failure(problem, ...advice) {
  const title = problem.code === "no_answer" ? t("lastro did not answer.") : code(problem.code);
  return h("p.notice.bad", { role: "alert" }, title, " ", problem.message, advice);
}

// A column is [title, the cell for a record, its class].
const rowsOf = (layout, records) =>
  records.map((record) =>
    h(
      "tr",
      null,
      layout.map(([, cell, kind]) => h("td", { class: kind }, cell(record))),
    ),
  );

export function table(layout, records, empty = t("Nothing here.")) {
  if (records.length === 0) return h("p.empty", null, empty);
  const titles = layout.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const head = h("thead", null, h("tr", null, titles));
  return h("div.scroll", null, h("table", null, head, h("tbody", null, rowsOf(layout, records))));
}

/** A table that grows. `load` takes a cursor, or nothing, and gives {records, next}. */
export async function growingTable(layout, load, empty) {
  let { records, next } = await load();
  // A filtered page may be empty and still have a successor.
  const shown = h("div", null, table(layout, records, next ? t("Nothing so far.") : empty));
  const trouble = h("div");
  const onclick = async () => {
    more.disabled = true;
    try {
      const page = await load(next);
      const body = shown.querySelector("tbody");
      if (body) body.append(...rowsOf(layout, page.records));
      else fill(shown, table(layout, page.records, page.next ? t("Nothing so far.") : empty));
      next = page.next;
      fill(trouble);
    } catch (problem) {
      fill(trouble, failure(problem));
    }
    more.disabled = false;
    more.hidden = !next;
  };
  const more = h("button.more", { type: "button", onclick, hidden: !next }, t("Show more"));
  return [shown, trouble, more];
}

/** One of the API's lists, whose answer has `next` and the array `key`. */
export function list(layout, { path, key, query, empty, cursor = "after" }) {
  const load = async (next) => {
    const page = await get(path, { ...query, limit: PAGE_ROWS, [cursor]: next });
    return { records: page[key], next: page.next };
  };
  return growingTable(layout, load, empty);
}

export const field = (label, control) => h("label", null, h("span", null, label), control);

/** `options` are [value, text] pairs. */
export const select = (attributes, options, chosen) =>
  h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/** Keeps a list's filters in the address. Each is [name, label, codes]; "" means any. */
export function filters(path, query, ...choices) {
  const onchange = (event) => event.target.form.requestSubmit();
  const apply = (fields) => {
    const kept = Object.entries(query).filter(([name]) => !choices.some(([each]) => each === name));
    location.hash = withQuery(`/${path}`, { ...Object.fromEntries(kept), ...fields });
  };
  const controls = choices.map(([name, label, codes]) => {
    const options = codes.map((each) => [each, each === "" ? t("Any") : word(each)]);
    return field(label, select({ name, onchange }, options, query[name]));
  });
  return form("filters", apply, controls);
}
