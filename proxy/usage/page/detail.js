// One conversation: its latest request, its turns and its totals.

import { turnsChart } from "./chart.js";
import { badge, choice, h, notice } from "./dom.js";
import { about, briefly, counted, shortId, time } from "./format.js";
import { breakdown, counts, gauge, historyStrip, isFailure, modelName } from "./request.js";
import { go, linkTo } from "./route.js";
import { totalsFigures } from "./totals.js";

export function conversationDetail(conversation) {
  const { latest, turns } = conversation;
  const wasSent = latest.estimate.total > 0;
  return [
    h("a", { class: "back", href: linkTo({ view: "conversations" }) }, "All conversations"),
    h("div", { id: "latest", class: "card" },
      heading(conversation),
      notices(conversation),
      wasSent && [gauge(latest), counts(latest), breakdown(latest), historyStrip(latest)],
    ),
    h("div", { class: "card" }, turnsChart(turns)),
    h("div", { id: "conversation-totals", class: "card" }, h("h3", {}, "This conversation in all"), totalsFigures(conversation)),
  ];
}

function heading({ id, latest, branches, model_changed: modelChanged }) {
  const isCurrent = !modelChanged && latest.outcome === "completed";
  const options = branches.map((tip) => [tip.id, `Branch of ${counted(tip.messages, "message")}, ${briefly(tip.created_at)}`]);
  return h("div", { class: "spread top" },
    h("div", {},
      h("h2", {}, isCurrent ? "Current context" : "Last request", " ", badge(latest.action, isFailure(latest) ? "bad" : "")),
      h("p", { class: "hint" }, modelName(latest), " · sampled ", time(latest.created_at), " · ", h("code", { title: id }, shortId(id))),
    ),
    branches.length > 1 && choice("Branch", options, latest.id, (branch) => go({ conversation: id, branch })),
  );
}

function notices({ latest, model_changed: modelChanged }) {
  const outcomes = {
    failed: `This request failed${latest.status < 300 ? " during its reply" : ` with status ${latest.status}`}.`,
    refused: `contextfold refused this request of ${about(latest.estimate.original)} tokens with status ${latest.status}, and sent nothing.`,
    interrupted: "The reply to this request was stopped or cut off before its end.",
  };
  return [
    latest.outcome in outcomes && notice(outcomes[latest.outcome], isFailure(latest) ? "bad" : "warn"),
    modelChanged && notice(`The model has changed. These figures are those of the last request, to ${modelName(latest)}.`),
    latest.adjusted.length > 0 && notice(`Adjusted to fit the window: ${latest.adjusted.join(", ")}.`, "warn"),
  ];
}
