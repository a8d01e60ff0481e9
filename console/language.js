// The page's language, and numbers, money and dates in it. Sentences are written in English where
// they are used; portuguese.js has each one's translation.

import { PORTUGUESE } from "./portuguese.js";
import { WORDS } from "./words.js";

export const language =
  localStorage.getItem("language") ?? (navigator.language.startsWith("pt") ? "pt-BR" : "en");

const isPortuguese = language === "pt-BR";
const locale = isPortuguese ? "pt-BR" : "en-GB";

// The books' days are São Paulo's, wherever the operator is.
const timeZone = "America/Sao_Paulo";

/** Translates a sentence and fills in its {places}. */
export function t(sentence, values = {}) {
  const text =
    isPortuguese && Object.hasOwn(PORTUGUESE, sentence) ? PORTUGUESE[sentence] : sentence;
  return text.replace(/\{(\w+)\}/g, (place, name) => values[name] ?? place);
}

/** The name of one of the API's states, kinds or actions. One that has none stays as it is. */
export const word = (code) => (Object.hasOwn(WORDS, code) ? WORDS[code][+isPortuguese] : code);

const numbers = (options) => new Intl.NumberFormat(locale, options).format;

// These take decimal strings and never pass them through a float.
export const reais = numbers({ style: "currency", currency: "BRL" });
export const whole = numbers({});

export const rough = numbers({ notation: "compact", maximumSignificantDigits: 3 });

export const duration = (ms) => (ms < 1000 ? `${rough(ms)} ms` : `${rough(ms / 1000)} s`);

const dates = (options) => {
  const { format } = new Intl.DateTimeFormat(locale, { timeZone, ...options });
  return (when) => format(new Date(when));
};

const dateStyle = isPortuguese ? "short" : "medium";
export const instant = dates({ dateStyle, timeStyle: "medium" });
export const clock = dates({ timeStyle: "medium" });
export const day = dates({ dateStyle, timeZone: "UTC" });

export const fineClock = dates({
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

export const ledgerInstant = (nanoseconds) => instant(Number(BigInt(nanoseconds) / 1_000_000n));

/** As 2027-03-01, which is how Sweden writes it. */
export const dayOf = (when) => new Date(when).toLocaleDateString("sv", { timeZone });

export const yesterday = () => dayOf(Date.now() - 86_400_000);

/** Such as "5 minutes ago". Null for what is in the future by this computer's clock. */
export function ago(when) {
  const seconds = (Date.now() - Date.parse(when)) / 1000;
  const units = { day: 86_400, hour: 3600, minute: 60, second: 1 };
  const unit = Object.keys(units).find((each) => seconds >= units[each]);
  return unit
    ? new Intl.RelativeTimeFormat(locale).format(-Math.floor(seconds / units[unit]), unit)
    : null;
}
