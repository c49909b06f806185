// What contextfold did by itself, and what failed.

import { badge, h, notice } from "./dom.js";
import { exact, time } from "./format.js";
import { Region } from "./region.js";
import { fetchTotals, periodChoice } from "./totals.js";

const KINDS = { call: "Model calls", summary: "Summaries", image: "Image descriptions", embedding: "Embeddings", memory: "Memories" };

export function workView() {
  const region = new Region(h("div"));
  const refresh = () => region.load(fetchTotals, draw);
  const element = h("section", { id: "work", class: "card" },
    h("div", { class: "spread" }, h("h2", {}, "Background work"), periodChoice(refresh)),
    h("p", { class: "hint" }, "Summaries, embeddings and memories are made beside a chat. If they fail, the chat goes on without them."),
    region.element,
  );
  return { element, refresh };
}

function draw({ work }) {
  if (!work.length) return notice("No background work in this period.");
  const failures = work.filter((line) => line.failure).sort((a, b) => b.last_at - a.last_at);
  const done = work.filter((line) => !line.failure);
  return [failures.length ? table("Failures", failures) : notice("Nothing failed in this period."), done.length > 0 && table("Done", done)];
}

function table(title, lines) {
  const cell = (content) => h("td", {}, content);
  const row = ({ kind, what, failure, count, input_tokens: input, output_tokens: output, last_at: last }) =>
    h("tr", {},
      h("th", { scope: "row" }, `${KINDS[kind] ?? kind}: ${what} `, failure && badge(failure.replaceAll("_", " "), "bad")),
      cell(exact(count)),
      cell(input || output ? `${exact(input)} in, ${exact(output)} out` : ""),
      cell(time(last, { brief: true })),
    );
  return h("table", {},
    h("caption", {}, title),
    h("thead", {}, h("tr", {}, ["Work", "Count", "Tokens", "Last"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, lines.map(row)),
  );
}
