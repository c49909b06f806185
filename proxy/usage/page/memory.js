// One memory: edit it, read its history, delete it.

import { call } from "./api.js";
import { badge, button, h, notice, put } from "./dom.js";
import { time } from "./format.js";
import { Region } from "./region.js";

const SOURCES = { chat: "from a chat", api: "through the API", command: "from the command line", import: "imported", merge: "merged" };

const text = (memory) => h("p", { class: "content", dir: "auto" }, memory.content);
const origin = ({ updated_at: at, source }) => h("span", { class: "hint" }, time(at), ` · ${SOURCES[source] ?? source} `);
// The focus follows a key from one state of the card to the next.
const action = (label, key, onclick, look = "quiet") => button(label, onclick, { class: look, "data-key": key });

export function memoryCard(memory, owner) {
  const [card, problem] = [h("li", { class: "memory" }), h("div")];
  const send = (tail, options) => call(`memories/${encodeURIComponent(memory.id)}${tail}`, { query: { owner }, ...options });

  function show(...parts) {
    put(problem);
    put(card, parts, problem);
  }

  // A change that fails leaves the card as it is, with whatever was typed.
  async function change(options, done) {
    if (card.ariaBusy === "true") return;
    card.ariaBusy = "true";
    await send("", options).then(done, (error) => put(problem, notice(error.message, "bad")));
    card.ariaBusy = "false";
  }

  function read(shown = memory) {
    memory = shown;
    const history = historyToggle(() => send("/history"));
    const buttons = h("span", {}, action("Edit", "edit", edit), history.button, action("Delete", "delete", confirmDelete));
    show(text(memory), h("div", { class: "spread" }, h("span", {}, origin(memory), memory.standing && badge("in every chat")), buttons), history.element);
  }

  function edit() {
    show(editor(memory.content, (content) => change({ method: "PATCH", body: { content } }, read), () => read()));
  }

  function confirmDelete() {
    const deleted = () => show(h("p", { class: "hint", role: "status", tabindex: -1, "data-key": "confirm" }, "Deleted."));
    const question = `Delete it, with ${memory.source === "merge" ? "the memories that it stands for" : "its history"}?`;
    const confirm = action("Delete for good", "confirm", () => change({ method: "DELETE" }, deleted), "danger");
    show(text(memory), h("div", { class: "buttons" }, question, action("Keep", "delete", () => read(), ""), confirm));
  }

  read();
  return card;
}

function editor(content, save, cancel) {
  const field = h("textarea", { "aria-label": "Memory", "data-key": "edit", dir: "auto", rows: 3, required: true }, content);
  function onsubmit(event) {
    event.preventDefault();
    save(field.value);
  }
  return h("form", { onsubmit, onkeydown: (event) => event.key === "Escape" && !event.isComposing && cancel() },
    field,
    h("div", { class: "buttons" }, h("button", { class: "primary", "data-key": "edit" }, "Save"), action("Cancel", "edit", cancel, "")),
  );
}

function historyToggle(fetchHistory) {
  const region = new Region(h("div", { hidden: true }));
  const list = (wordings) => h("ol", {}, wordings.map((wording) => h("li", {}, text(wording), origin(wording))));
  const draw = ({ data, originals }) => [list(data), originals.length > 0 && [h("h3", {}, "It stands for"), list(originals)]];
  function toggle(event) {
    const opens = region.element.hidden;
    region.element.hidden = !opens;
    event.target.ariaExpanded = String(opens);
    if (opens) region.load(fetchHistory, draw);
  }
  return { element: region.element, button: button("History", toggle, { class: "quiet", "aria-expanded": "false" }) };
}
