// The figures of one request: how full the window was, with what, and what became of the history.

import { badge, figure, h, swatch } from "./dom.js";
import { about, counted, duration, exact, percent } from "./format.js";

const CATEGORIES = {
  system: "System", tools: "Tools", mcp: "MCP", skills: "Skills", summaries: "Summaries",
  recalled: "Recalled", memories: "Memories", conversation: "Conversation", other: "Other",
};
const SOURCES = {
  config: "from the settings", learned: "learned from a refusal", upstream: "from the upstream", catalog: "from the catalog",
};
const SPANS = { whole: "Whole", summarised: "Summarised", indexed: "Indexed" };

export const modelName = (request) => request.model || "No model named";
export const isFailure = (request) => request.outcome === "failed" || request.outcome === "refused";
export const partialBadge = (request) => request.estimate.partial && badge("partial", "warn");

// The provider's count if there is one, else our estimate with its "≈".
function fill({ usage, estimate, window }) {
  const tokens = usage ? usage.input_tokens : estimate.total;
  return { tokens, mark: usage ? "" : "≈", share: window.tokens && tokens / window.tokens };
}

export function fillText(request) {
  const { tokens, mark, share } = fill(request);
  if (!tokens) return "Not sent";
  return share ? `${mark}${percent(share)} full` : `${mark}${exact(tokens)} tokens`;
}

export function gauge(request) {
  const { tokens, mark, share } = fill(request);
  const { window } = request;
  const size = window.tokens ? ` of ${exact(window.tokens)} tokens` : " tokens";
  const meter = {
    class: "bar gauge", role: "meter", "aria-label": "Window", "aria-valuemax": window.tokens,
    "aria-valuenow": Math.min(tokens, window.tokens), "aria-valuetext": `${mark}${exact(tokens)}${size}`,
  };
  return h("div", { id: "gauge" },
    h("p", { class: "spread" },
      h("span", {}, h("strong", { class: "headline" }, mark + exact(tokens)), size),
      h("span", {}, window.tokens ? `${fillText(request)} · window ${SOURCES[window.source] ?? window.source}` : "Window unknown"),
    ),
    window.tokens && h("div", meter, h("span", { class: share > 1 && "over", style: { width: `${100 * share}%` } })),
  );
}

const categoriesOf = ({ estimate }) =>
  Object.keys(CATEGORIES).map((name) => [name, estimate.categories[name]]).filter(([, tokens]) => tokens);

// Its full width stands for `scale` tokens, or else for the request.
export function categoryBar(request, scale) {
  const whole = Math.max(scale ?? 0, request.estimate.total);
  const parts = categoriesOf(request).map(([name, tokens]) =>
    h("span", { class: name, title: `${CATEGORIES[name]} ${about(tokens)}`, style: { width: `${(100 * tokens) / whole}%` } }),
  );
  return h("span", { class: "bar", "aria-hidden": "true" }, parts);
}

export function breakdown(request) {
  const entry = ([name, tokens]) => h("li", {}, swatch(name), CATEGORIES[name], " ", h("b", {}, about(tokens)));
  return h("div", { id: "breakdown" },
    h("h3", {}, "Where the tokens went ", partialBadge(request)),
    categoryBar(request),
    h("ul", { class: "legend" }, categoriesOf(request).map(entry)),
    request.estimate.partial && h("p", { class: "hint" }, "Images, files or history that the provider holds cannot be counted in full."),
  );
}

export function counts({ estimate, usage, timing }) {
  const speed = [
    timing.first_token_ms !== null && `first token ${duration(timing.first_token_ms)}`,
    timing.tokens_per_second && `${exact(Math.round(timing.tokens_per_second))} tokens/s`,
  ];
  return h("dl", { id: "counts", class: "figures" },
    figure("Our estimate", about(estimate.total), `of ${about(estimate.original)} received`),
    usage
      ? figure("Provider's count", exact(usage.input_tokens), `${exact(usage.cached_tokens)} cached, plus ${exact(usage.output_tokens)} output`)
      : figure("Provider's count", "Not reported", "The reply had no usage"),
    figure("Time", duration(timing.total_ms), speed.filter(Boolean).join(", ") || null),
  );
}

export function historyStrip({ spans, messages, coverage }) {
  let sent = 0;
  const parts = spans.map(({ kind, messages: count, tokens }) => {
    const range = count === 1 ? `Message ${sent + 1}` : `Messages ${sent + 1} to ${sent + count}`;
    sent += count;
    return h("span", { class: kind, title: `${range}: ${kind}, ${about(tokens)} tokens`, style: { flexGrow: tokens } });
  });
  const entry = ([kind, label]) => h("li", {}, swatch(kind), label, " ", h("b", {}, counted(messages[kind], "message")));
  return h("div", { id: "strip" },
    h("h3", { class: "spread" }, "The history, oldest to newest", h("span", {}, `≈${percent(coverage.verbatim)} sent word for word`)),
    h("div", { class: "bar", role: "img", "aria-label": parts.map((part) => part.title).join(". ") }, parts),
    h("ul", { class: "legend" }, Object.entries(SPANS).map(entry)),
    messages.indexed > 0 && h("p", { class: "hint" }, "Indexed messages have no summary. Their passages are recalled when a turn needs them."),
  );
}
