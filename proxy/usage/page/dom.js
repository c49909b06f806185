// Builds elements. Strings only ever become text nodes, so stored text cannot turn into markup.

function fill(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  Object.assign(element.style, style);
  put(element, children);
  return element;
}

const isShown = (value) => value !== false && value !== null && value !== undefined;

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Replaces an element's children. The keyboard's focus moves to the new element with the same `data-key`.
export function put(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

export const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export const notice = (text, tone = "") =>
  h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, text);

export const figure = (label, value, note) =>
  h("div", { class: "figure" }, h("dt", {}, label), h("dd", { class: "value" }, value), note && h("dd", {}, note));

export const swatch = (name) => h("span", { class: `swatch ${name}` });

// `options` are pairs of a value and its label.
export function choice(label, options, selected, choose) {
  const choices = options.map(([value, text]) => h("option", { value, selected: value === selected }, text));
  const onchange = (event) => choose(event.target.value);
  return h("select", { "aria-label": label, "data-key": label, onchange }, choices);
}
