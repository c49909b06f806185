// Signs the viewer in, and shows the section that the address names.

import { call, credentials, signIn, signOut } from "./api.js";
import { conversationsView } from "./conversations.js";
import { h, notice, put } from "./dom.js";
import { memoriesView } from "./memories.js";
import { Region } from "./region.js";
import { replaceRoute, route } from "./route.js";
import { workView } from "./work.js";

// A view is made for a viewer, and has an `element`, `refresh()`, and perhaps `navigate()` for a change of address.
const VIEWS = new Map(Object.entries({ conversations: conversationsView, memories: memoriesView, work: workView }));
const main = new Region(document.querySelector("main"));
let viewer, shown;

function start() {
  const { token, ...rest } = route();
  if (token) {
    signIn(token);
    replaceRoute(rest); // out of the address bar, and so out of bookmarks and screenshots
  }
  viewer = shown = null;
  return main.load(identify, ({ found, problem }) => {
    viewer = found;
    for (const part of document.querySelectorAll("nav, #actions")) part.hidden = !viewer;
    return viewer ? open().element : signInForm(problem);
  });
}

async function identify() {
  if (!credentials()) return {};
  return call("context").then((found) => ({ found }), (error) => ({ problem: error.message }));
}

const wantedView = () => (VIEWS.has(route().view) ? route().view : "conversations");

function open() {
  const name = wantedView();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.view === name ? "page" : null;
  shown = { name, ...VIEWS.get(name)(viewer) };
  shown.refresh();
  return shown;
}

function signInForm(problem) {
  const key = h("input", { type: "password", autocomplete: "off", autofocus: true });
  const user = h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  function onsubmit(event) {
    event.preventDefault();
    signIn(key.value.trim().replace(/^bearer\s+/i, ""), user.value.trim());
    start();
  }
  return h("form", { class: "card narrow", onsubmit },
    h("h2", {}, "Sign in"),
    h("p", {}, "On the proxy's own machine, open the link that ", h("code", {}, "contextfold serve"), " printed."),
    h("p", {}, "Elsewhere, enter the admin key to see everything, or the key that your client uses to see its own chats."),
    problem && notice(problem, "bad"),
    h("label", {}, "API key", key),
    h("label", {}, "User, if your client names one", user),
    h("button", { class: "primary" }, "Sign in"),
  );
}

addEventListener("hashchange", () => {
  if (route().token || !viewer) start();
  else if (wantedView() === shown.name) shown.navigate?.();
  else put(main.element, open().element);
});
document.querySelector("#refresh").addEventListener("click", () => shown?.refresh());
document.querySelector("#sign-out").addEventListener("click", () => {
  signOut();
  replaceRoute({});
  start();
});
start();
