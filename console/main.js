// Signs in, draws the frame, and shows the view that the address names.

import { hasToken, session, signIn, signOut } from "./api.js";
import { fill, form, h } from "./dom.js";
import { clock, language, t } from "./language.js";
import { count, live, read } from "./monitor.js";
import { failure, field, link, note, select } from "./parts.js";
import { actions } from "./views/actions.js";
import { days } from "./views/days.js";
import { findings } from "./views/findings.js";
import { accounts, ledger, transfers } from "./views/ledger.js";
import { letters } from "./views/letters.js";
import { countText, overview } from "./views/overview.js";
import { payments, schedules, stuck, suspense } from "./views/payments.js";
import { restore } from "./views/restore.js";
import { search } from "./views/search.js";
import { wallets } from "./views/wallets.js";
import { webhooks } from "./views/webhooks.js";

// A view takes the id and the query in the address, and resolves to what it shows.
const GATEWAY_VIEWS = { overview, ledger, accounts, transfers, search };
const MONEY_VIEWS = {
  payments,
  wallets,
  schedules,
  stuck,
  findings,
  suspense,
  letters,
  days,
  webhooks,
  actions,
  restore,
};

const MENU = [
  [null, { overview: t("Overview"), ledger: t("Ledger") }],
  [t("Money"), { payments: t("Payments"), wallets: t("Wallets"), schedules: t("Schedules") }],
  [
    t("Needs a person"),
    {
      stuck: t("Stuck payments"),
      findings: t("Divergences"),
      suspense: t("Suspense"),
      letters: t("Dead letters"),
    },
  ],
  [t("Records"), { days: t("Day close"), webhooks: t("Webhooks"), actions: t("Operator actions") }],
];

const menu = h("nav");
const health = h("span", { role: "status" });
const banners = h("div.banners");
const message = h("div", { "aria-live": "polite" });
const content = h("div.view");
let showing = 0;

const brand = () => h("div.brand", null, h("img", { src: "console/icon.svg", alt: "" }), "lastro");

function preferences() {
  const choose = (name, label, options, chosen, apply) => {
    const onchange = (event) => {
      localStorage.setItem(name, event.target.value);
      apply();
    };
    return select({ "aria-label": label, onchange }, options, chosen);
  };
  const languages = [
    ["en", "English"],
    ["pt-BR", "Português"],
  ];
  const themes = [
    ["auto", t("Automatic")],
    ["light", t("Light")],
    ["dark", t("Dark")],
  ];
  return h(
    "div.preferences",
    null,
    choose("language", t("Language"), languages, language, () => location.reload()),
    choose("theme", t("Theme"), themes, localStorage.getItem("theme"), applyTheme),
  );
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";
}

function showSignIn(problem) {
  session.status = null;
  showing++;
  fill(content);
  const submit = ({ token }) => {
    signIn(token);
    start();
  };
  const token = h("input", {
    name: "token",
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  const trouble =
    problem?.status === 401
      ? h("p.notice.bad", { role: "alert" }, t("That token is not valid here."))
      : problem && failure(problem);
  const page = form(
    "card.sign-in",
    submit,
    brand(),
    field(t("Token"), token),
    note(
      t(
        "LASTRO_TOKEN, a named token, or the file token in the data directory. It is kept only in this tab.",
      ),
    ),
    trouble,
    h("button.primary", { type: "submit" }, t("Sign in")),
    preferences(),
  );
  fill(document.body, page);
  document.title = "lastro";
  token.focus();
}

function drawMenu() {
  const groups = MENU.slice(0, session.hasMoney ? undefined : 1).map(([title, entries]) => [
    title && h("h2", null, title),
    Object.entries(entries).map(([name, label]) =>
      h("a", { href: `#/${name}`, "data-view": name }, label, h("span.count")),
    ),
  ]);
  fill(menu, groups);
}

function drawCounts() {
  for (const entry of menu.querySelectorAll("a")) {
    const counted = live.counts[entry.dataset.view];
    fill(entry.lastChild, counted?.count > 0 && countText(counted));
  }
}

function drawHealth() {
  if (!session.status) return;
  const isHalted = live.interval.value("lastro_books_halted") > 0;
  const [tone, state, ...banner] = live.problem
    ? [
        "bad",
        t("No contact"),
        t("lastro has not answered since {time}. What you see is old.", { time: clock(live.at) }),
      ]
    : isHalted
      ? [
          "bad",
          t("Halted"),
          t("The books are halted: no wallet can make a payment."),
          " ",
          link("restore", t("See why, and resume")),
        ]
      : session.status.ready
        ? ["good", t("Ready")]
        : ["bad", t("Not ready"), `${t("This instance is not ready:")} ${session.status.obstacle}`];
  document.title = `${tone === "bad" ? `⚠ ${state} · ` : ""}lastro · ${location.host}`;
  // Redrawn only on a change, or a screen reader would announce it every second.
  const summary = `${state}${banner[0]}`;
  if (health.dataset.summary === summary) return;
  health.dataset.summary = summary;
  fill(health, h(`span.badge.${tone}`, null, state));
  fill(banners, banner.length > 0 && h("p.notice.bad", { role: "alert" }, banner));
}

async function showView() {
  if (!session.status) return;
  const turn = ++showing;
  const [, name, id, query] = location.hash.match(/^(?:#\/)?(\w*)\/?([\w-]*)[^?]*\??(.*)/);
  const views = { ...GATEWAY_VIEWS, ...(session.hasMoney && MONEY_VIEWS) };
  const chosen = Object.hasOwn(views, name) ? name : "overview";
  for (const entry of menu.querySelectorAll("a")) {
    entry.ariaCurrent = entry.dataset.view === chosen ? "page" : null;
  }
  content.ariaBusy = "true";
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const shown = await views[chosen](id, parameters).catch((problem) => failure(problem));
  if (turn !== showing) return;
  fill(content, shown);
  content.ariaBusy = "false";
}

function navigate() {
  document.querySelector("dialog")?.close();
  fill(message);
  scrollTo(0, 0);
  showView();
}

function refresh() {
  showView();
  count();
}

// What is searched for may be a name or a tax id, so it stays out of the address.
function find({ text }) {
  history.pushState({ text }, "", "#/search");
  navigate();
}

function showFrame() {
  const hint = session.hasMoney
    ? t("Payment id, EndToEndId, wallet, name, CPF/CNPJ, branch/number or ledger id")
    : t("Account or transfer id");
  const box = h("input", {
    name: "text",
    type: "search",
    placeholder: hint,
    "aria-label": t("Search"),
    required: true,
  });
  const { principal, version } = session.status;
  const footer = h(
    "footer",
    null,
    h(
      "div.who",
      null,
      h("bdi", null, principal),
      h("button", { type: "button", onclick: () => signOut() }, t("Sign out")),
    ),
    preferences(),
    note(t("Times are São Paulo's."), ` v${version}`),
  );
  const bar = h(
    "div.bar",
    null,
    form("search", find, box),
    h("button", { type: "button", onclick: refresh }, t("Refresh")),
    health,
  );
  drawMenu();
  fill(message);
  fill(
    document.body,
    h("aside", null, brand(), menu, footer),
    h("main", null, bar, banners, message, content),
  );
}

async function start() {
  await read();
  if (live.problem) {
    signOut(live.problem);
    return;
  }
  showFrame();
  refresh();
}

addEventListener("signedout", (event) => showSignIn(event.detail));
addEventListener("reading", drawHealth);
addEventListener("counted", drawCounts);
addEventListener("popstate", navigate);
addEventListener("acted", ({ detail }) => {
  fill(message, detail instanceof Node ? detail : h("p.notice.good", null, detail));
  scrollTo(0, 0);
  refresh();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  document.querySelector("[type=search]")?.focus();
});

document.documentElement.lang = language;
applyTheme();
if (hasToken()) start();
else showSignIn();
