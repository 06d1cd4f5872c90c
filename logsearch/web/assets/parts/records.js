// A log's records as rows.
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";

/** `marked` is the line to stand out. `address` gives the link of a line's number, if it has one. */
export function recordRow(row, marked, address = () => null) {
  const href = address(row.line);
  return h(
    "div.record",
    { class: [row.level, row.line === marked && "marked"].filter(Boolean).join(" "), "data-line": row.line },
    h(href ? "a.line" : "span.line", { href, "data-row": Boolean(href), tabindex: href && -1 }, row.line),
    h("span.rank", { title: row.rank !== null && `rank ${row.rank}` }, row.rank),
    h("span.text", row.text, row.redraws > 0 && h("span.redraws", `${plural(row.redraws, "redraw")} folded`)),
  );
}
