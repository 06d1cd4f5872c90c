// A view that is one paged table, with a filter by name and one by period above it.
import { picked } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { Panel } from "../lib/panel.js";
import { source } from "../lib/source.js";
import { field, period } from "./controls.js";
import { FIRST_PAGE } from "./pager.js";

// Asks `question` with the parameter `filter`, and shows what `draw` makes of the answer and the parameters.
export function listing({ question, title, filter, label, waiting, hint, draw }) {
  let values;
  const name = field(filter, { placeholder: label, "aria-label": label, class: "wide" }, { live: true, also: FIRST_PAGE });
  const controls = [name, ...(source.live ? [period(FIRST_PAGE)] : [])];
  const panel = new Panel((answer) => draw(answer, values), waiting);

  function update(params) {
    for (const control of controls) control.update(params);
    panel.show(question, (values = picked(params, [filter, "since", "page"])));
  }

  const toolbar = h("div.toolbar.sticks", controls.map(({ root }) => root), h("span.dim.hint", hint));
  return { root: h("div.listing", toolbar, h("section.card", { "aria-label": title }, panel.root)), update };
}
