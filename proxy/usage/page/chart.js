// Tokens per turn, with the folds marked. The pointer or the arrow keys pick a turn.

import { h, put, svg, swatch } from "./dom.js";
import { about, briefly, compact, exact } from "./format.js";
import { isFailure } from "./request.js";

// A history may be hundreds of windows long. Drawn in full, it would flatten what was sent.
const MAX_RECEIVED_SCALE = 3;
const MIN_SLOTS = 12;
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

export function turnsChart(turns) {
  const most = (value) => Math.max(1, ...turns.map(value));
  const [sent, received] = [most((turn) => turn.estimate.total), most((turn) => turn.estimate.original)];
  const window = turns.at(-1).window.tokens;
  const showsWindow = Boolean(window) && window <= MAX_RECEIVED_SCALE * sent;
  const top = roundUp(Math.max(sent, Math.min(received, MAX_RECEIVED_SCALE * sent), showsWindow ? window : 0));
  const slots = Math.max(turns.length, MIN_SLOTS);
  const readout = h("p", { id: "readout", class: "hint" });
  const plot = h("div", { class: "plot", role: "slider", tabindex: 0, "data-key": "chart", "aria-label": "Turn" },
    svg("svg", { viewBox: `0 0 ${slots} 1`, preserveAspectRatio: "none" }, turns.map((turn, at) => column(turn, at, top))),
    showsWindow && h("span", { class: "limit", style: { bottom: `${(100 * window) / top}%` } }, `window ${exact(window)}`),
    turns.map((turn, at) => turn.new_fold && h("span", { class: "swatch fold", style: { left: `${(100 * (at + 0.5)) / slots}%` } })),
  );
  makePickable(plot, readout, turns, slots);
  const legend = [["sent", "Sent"], ["received", received > top ? "Received, cut off at the top" : "Received"], ["fold", "Fold"]];
  if (turns.some(isFailure)) legend.push(["failed", "Failed"]);
  return [
    h("div", { class: "spread" },
      h("h3", {}, "Tokens per turn"),
      h("ul", { class: "legend" }, legend.map(([name, label]) => h("li", {}, swatch(name), label))),
    ),
    h("div", { id: "chart" },
      h("div", { class: "axis", "aria-hidden": "true" }, [top, top / 2, 0].map((tokens) => h("span", {}, compact(tokens)))),
      plot,
    ),
    readout,
  ];
}

function roundUp(tokens) {
  const step = 2 * 10 ** Math.max(Math.floor(Math.log10(tokens)) - 1, 0);
  return Math.ceil(tokens / step) * step;
}

function column(turn, at, top) {
  function bar(name, tokens) {
    const height = Math.min(tokens / top, 1);
    return svg("rect", { class: name, x: at + 0.1, width: 0.8, y: 1 - height, height });
  }
  const { original, total } = turn.estimate;
  return svg("g", {}, bar("received", original), bar(isFailure(turn) ? "failed" : "sent", total || original));
}

function makePickable(plot, readout, turns, slots) {
  const columns = plot.querySelectorAll("g");
  let picked = 0;
  function pick(at) {
    columns[picked].classList.remove("picked");
    picked = Math.max(0, Math.min(at, turns.length - 1));
    columns[picked].classList.add("picked");
    const text = `Turn ${picked + 1} of ${turns.length}, ${describe(turns[picked])}`;
    Object.assign(plot, { ariaValueMin: 1, ariaValueMax: turns.length, ariaValueNow: picked + 1, ariaValueText: text });
    put(readout, text);
  }
  function point(event) {
    const box = plot.getBoundingClientRect();
    pick(Math.floor((slots * (event.clientX - box.left)) / box.width));
  }
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    pick(picked + STEPS[event.key]);
  });
  pick(Infinity);
}

function describe({ created_at: at, estimate, usage, new_fold: isNewFold, outcome }) {
  const parts = [
    `${briefly(at)}: sent ${about(estimate.total)} of ${about(estimate.original)}`,
    usage ? `the provider counted ${exact(usage.input_tokens)} (${exact(usage.cached_tokens)} cached)` : "no usage reported",
    isNewFold && "new fold",
    outcome !== "completed" && outcome,
  ];
  return parts.filter(Boolean).join(" · ");
}
