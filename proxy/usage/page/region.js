// A part of the page that is filled from the proxy.

import { button, notice, put } from "./dom.js";

export class Region {
  #loads = 0;

  constructor(element) {
    this.element = element;
  }

  // Only the newest load may draw, so a slow answer never overwrites a newer view.
  async load(fetchAnswer, draw) {
    const ticket = ++this.#loads;
    this.element.ariaBusy = "true";
    const { answer, error } = await fetchAnswer().then((answer) => ({ answer }), (error) => ({ error }));
    if (ticket !== this.#loads) return;
    this.element.ariaBusy = "false";
    // Figures that could not be refreshed go, or they would pass for current ones.
    put(this.element, error ? notice(error.message, "bad") : draw(answer));
  }

  // Shows a list page by page. `fetchPage` takes the id of the last item so far.
  loadList(fetchPage, draw, earlier = []) {
    return this.load(
      () => fetchPage(earlier.at(-1)?.id),
      (page) => {
        const items = [...new Map([...earlier, ...page.data].map((item) => [item.id, item])).values()];
        const more = () => this.loadList(fetchPage, draw, items);
        return [draw(items), page.has_more && button("Show more", more, { class: "more", "data-key": "more" })];
      },
    );
  }
}
