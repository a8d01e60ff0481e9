// Calls lastro. The token lasts as long as the tab, and travels only in a header.

const TIMEOUT_MS = 30_000;

/** What the page knows of the instance. `status` is the latest answer of /v1/status. */
export const session = { status: null, hasMoney: false };

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const signIn = (token) => sessionStorage.setItem("token", token);

export function signOut(why) {
  sessionStorage.removeItem("token");
  dispatchEvent(new CustomEvent("signedout", { detail: why }));
}

export class Problem extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, { code = "no_answer", detail = "", not_sent = false }) {
    super(detail);
    this.status = status;
    this.code = code;
    this.mayHaveApplied = !not_sent && (status === 0 || status >= 500 || code === "no_answer");
  }
}

/** Resolves to the answer's status and body, or throws a Problem. */
export async function call(method, path, { body, headers, timeoutMs = TIMEOUT_MS } = {}) {
  const token = sessionStorage.getItem("token");
  let response;
  let answer;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
      cache: "no-store",
      signal: AbortSignal.timeout(timeoutMs),
    });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    answer = await (isJson ? response.json() : response.text());
  } catch (error) {
    throw new Problem(0, { detail: error.message });
  }
  if (response.ok) return { status: response.status, body: answer };
  const problem = new Problem(response.status, answer.code ? answer : { detail: response.status });
  if (response.status === 401 && token === sessionStorage.getItem("token")) signOut(problem);
  throw problem;
}

/** A path and its query, without the parameters that are empty. */
export function withQuery(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const get = async (path, parameters) =>
  (await call("GET", withQuery(path, parameters))).body;

export const askLedger = async (operation, body) =>
  (await call("POST", `ledger/${operation}`, { body })).body.results;
