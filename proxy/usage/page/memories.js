// A user's memories and their search. The admin chooses whose.

import { call } from "./api.js";
import { choice, h, notice } from "./dom.js";
import { counted } from "./format.js";
import { memoryCard } from "./memory.js";
import { Region } from "./region.js";

const TYPING_MS = 200;
const PAGE = 50;
const NONE = "No memories yet. They are learned in chats that name a user, with X-Context-User, Open WebUI's user headers or --single-user.";

export function memoriesView(viewer) {
  const [owners, list] = [new Region(h("div", { hidden: !viewer.admin })), new Region(h("div"))];
  const search = h("input", { type: "search", "aria-label": "Search memories", placeholder: "Search", maxlength: 2000, oninput });
  const element = h("section", { id: "memories", class: "card" },
    h("h2", {}, "Memories"),
    h("div", { class: "filters" }, search, owners.element),
    list.element,
  );
  let owner, typing;

  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(loadList, TYPING_MS);
  }

  function loadList() {
    const [query, whose, cards] = [search.value.trim(), owner, new Map()];
    const fetchPage = async (after) =>
      viewer.admin && !whose ? { data: [] } : call("memories", { query: { owner: whose, query, after, limit: PAGE } });
    // Kept across pages, so that showing more does not close an edit.
    const cardOf = (memory) => cards.get(memory.id) ?? cards.set(memory.id, memoryCard(memory, whose)).get(memory.id);
    list.loadList(fetchPage, (found) => (found.length ? h("ul", {}, found.map(cardOf)) : notice(query ? "No memory matches." : NONE)));
  }

  function choose(chosen) {
    owner = chosen;
    loadList();
  }

  function drawOwners({ data }) {
    choose((data.find((one) => one.owner === owner) ?? data[0])?.owner);
    const label = (one) => `${one.user} (${one.tenant.slice(0, 12)}), ${counted(one.memories, "memory", "memories")}`;
    return data.length > 0 && choice("User", data.map((one) => [one.owner, label(one)]), owner, choose);
  }

  return { element, refresh: viewer.admin ? () => owners.load(() => call("memories/owners"), drawOwners) : loadList };
}
