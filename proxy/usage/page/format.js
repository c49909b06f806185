// Numbers and times, as the page writes them.

import { h } from "./dom.js";

const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const minute = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export const exact = (number) => number.toLocaleString("en");
export const compact = (number) => (number < 10_000 ? exact(number) : short.format(number));
export const about = (number) => `≈${exact(number)}`;
export const counted = (number, noun, plural = `${noun}s`) => `${exact(number)} ${number === 1 ? noun : plural}`;
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
export const shortId = (id) => id.replace(/^[a-z]+_/, "").slice(0, 8);
export const briefly = (seconds) => minute.format(1000 * seconds);

export function time(seconds, { brief = false } = {}) {
  const date = new Date(1000 * seconds);
  return h("time", { datetime: date.toISOString() }, brief ? briefly(seconds) : moment.format(date));
}
