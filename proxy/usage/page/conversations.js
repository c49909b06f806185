// The list of conversations beside the one that is open, under the totals.

import { call } from "./api.js";
import { conversationDetail } from "./detail.js";
import { badge, h, notice, put } from "./dom.js";
import { counted, shortId, time } from "./format.js";
import { Region } from "./region.js";
import { categoryBar, fillText, isFailure, modelName, partialBadge } from "./request.js";
import { linkTo, route } from "./route.js";
import { fetchTotals, periodChoice, totalsFigures } from "./totals.js";

const EMPTY_POLL_MS = 3000;

export function conversationsView(viewer) {
  const totals = new Region(h("div"));
  const list = new Region(h("section", { id: "list", "aria-label": "Conversations" }));
  const detail = new Region(h("section", { id: "detail", "aria-label": "Conversation", tabindex: -1 }));
  const loadTotals = () => totals.load(fetchTotals, totalsFigures);
  const element = h("div", { id: "conversations" },
    !viewer.recording && notice("New requests are not recorded, because usage.enabled is off.", "warn"),
    h("section", { id: "totals", class: "card", "aria-label": "Totals" }, totals.element, periodChoice(loadTotals)),
    list.element,
    detail.element,
  );
  let newest, poll;

  const openId = () => route().conversation ?? newest;

  function markOpen() {
    element.classList.toggle("chosen", Boolean(route().conversation));
    for (const link of list.element.querySelectorAll("a")) link.ariaCurrent = link.dataset.key === openId() ? "true" : null;
  }

  function loadDetail() {
    const { branch, model } = route();
    markOpen();
    if (!openId()) return put(detail.element);
    const path = `context/conversations/${encodeURIComponent(openId())}`;
    return detail.load(() => call(path, { query: { branch, model } }), conversationDetail);
  }

  function drawList(conversations) {
    newest = conversations[0]?.id;
    element.classList.toggle("empty", !newest);
    clearTimeout(poll);
    if (!newest) poll = setTimeout(() => element.isConnected && refresh(), EMPTY_POLL_MS);
    return newest ? h("ul", {}, conversations.map((one) => row(one, one.id === openId()))) : emptyState(viewer);
  }

  async function refresh() {
    loadTotals();
    const isChosen = Boolean(route().conversation);
    if (isChosen) loadDetail();
    await list.loadList((after) => call("context/conversations", { query: { after } }), drawList);
    if (!isChosen) loadDetail();
  }

  async function navigate() {
    const isFromList = list.element.contains(document.activeElement);
    await loadDetail();
    // On a phone the list has just made way for the conversation.
    if (isFromList && !list.element.offsetParent) detail.element.focus();
  }

  return { element, refresh, navigate };
}

function row({ id, latest, totals }, isOpen) {
  return h("li", {},
    h("a", { href: linkTo({ conversation: id }), "data-key": id, "aria-current": isOpen && "true" },
      h("span", { class: "spread" }, h("strong", {}, modelName(latest)), time(latest.created_at, { brief: true })),
      categoryBar(latest, latest.window.tokens),
      h("span", { class: "spread" },
        h("span", {}, fillText(latest), " ", partialBadge(latest), isFailure(latest) && badge(latest.outcome, "bad")),
        h("span", {}, `${counted(totals.requests, "turn")} · `, h("code", {}, shortId(id))),
      ),
    ),
  );
}

function emptyState(viewer) {
  const base = new URL("v1", location.href).href;
  const example = [
    `curl ${base}/chat/completions \\`,
    `  -H "Authorization: Bearer $API_KEY" -H "Content-Type: application/json" \\`,
    `  -d '{"model": "MODEL", "messages": [{"role": "user", "content": "Hello"}]}'`,
  ];
  return h("div", { class: "card narrow" },
    h("h2", {}, "No conversations yet"),
    h("p", {}, "Set your client's OpenAI base URL to ", h("code", {}, base), " and send a message. It appears here once the provider has accepted it."),
    h("p", {}, "In Open WebUI, add that URL under Admin Settings, Connections. From a terminal:"),
    h("pre", { tabindex: 0, "data-key": "example" }, example.join("\n")),
    !viewer.admin && h("p", {}, "You see only the chats of the key and user that you signed in with."),
  );
}
