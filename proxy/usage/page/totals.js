// Totals over a period that the viewer chooses.

import { call } from "./api.js";
import { choice, figure, h } from "./dom.js";
import { compact, counted, exact, percent, sum } from "./format.js";

const PERIODS = [["1", "Last 24 hours"], ["7", "Last 7 days"], ["30", "Last 30 days"], ["90", "Last 90 days"]];
let days = "30";

export const fetchTotals = () => call("context/totals", { query: { start_time: Date.now() / 1000 - days * 86_400 } });

export function periodChoice(refresh) {
  return choice("Period", PERIODS, days, (chosen) => {
    days = chosen;
    refresh();
  });
}

export function totalsFigures({ totals, work }) {
  const calls = work.filter((line) => line.kind === "call");
  const failed = sum(calls, (line) => (line.failure ? line.count : 0));
  const { saved_tokens: saved, original_tokens: original, cache_reuse: reuse } = totals;
  return h("dl", { class: "figures" },
    figure("Tokens saved", `≈${compact(saved)}`, `${percent(saved / (original || 1))} of ≈${compact(original)} received`),
    reuse === null
      ? figure("Cache reuse", "Unknown", "No usage was reported")
      : figure("Cache reuse", percent(reuse), `${compact(totals.cached_tokens)} of ${compact(totals.input_tokens)} input`),
    figure(
      "Cost of our own calls",
      compact(sum(calls, (line) => line.input_tokens + line.output_tokens)),
      `tokens in ${counted(sum(calls, (line) => line.count), "call")}, ${exact(failed)} failed`,
    ),
    figure("Requests", compact(totals.requests), `${counted(totals.folds, "fold")}, ${exact(totals.failures)} failed`),
  );
}
