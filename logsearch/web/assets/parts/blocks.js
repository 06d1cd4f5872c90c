// The small pieces that views are made of.
import { change, current } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

const KINDS = { node: "node log", accounting: "accounting", other: "other files" };

export function card(title, content, ...tools) {
  return h("section.card", { "aria-label": title }, h("div.head", h("h2", title), tools), content);
}

export function outcome(name) {
  return name && h("span.outcome", { class: name }, name);
}

/** A job's outcome. A run that is no job has none, and says what it is. */
export function standing({ kind, outcome: name }) {
  return kind === "job" ? outcome(name) : h("span.kind", { title: "This is no job, so it has no outcome" }, KINDS[kind]);
}

/** A heading that says what it means when it is pointed at. */
export function explained(text, meaning) {
  return h("abbr", { title: meaning }, text);
}

/** A column is `[heading, cell(row), class]`. */
export function table(columns, rows) {
  return h(
    "div.scrolls",
    h(
      "table",
      h("thead", h("tr", columns.map(([heading, , kind]) => h("th", { class: kind, scope: "col" }, heading)))),
      h("tbody", rows.map((row) => h("tr", columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)))))),
    ),
  );
}

/** Text that is never cut: a long one takes several lines, and a very long one scrolls. */
export function wrapped(text, title = null) {
  return h("span.wrapped", { title }, text);
}

/** Pairs of a name and a text, less those with no text. */
export function factList(pairs) {
  const known = pairs.filter(([, text]) => text);
  return known.length > 0 && h("dl.facts", known.map(([name, text]) => h("div", h("dt", name), h("dd", text))));
}

/** The first few of some rows, and a button for the rest. `render` takes a list of them. The address keeps `name`. */
export function folded(name, rows, few, render) {
  if (rows.length <= few + 1 || current().params.getAll("all").includes(name)) return render(rows);
  function unfold() {
    root.replaceChildren(render(rows));
    root.focus({ preventScroll: true });
    change({ all: [...current().params.getAll("all"), name] }, true);
  }
  const more = h("button.more", { onclick: unfold }, `Show all ${count(rows.length)}`);
  const root = h("div", { tabindex: -1 }, render(rows.slice(0, few)), more);
  return root;
}
