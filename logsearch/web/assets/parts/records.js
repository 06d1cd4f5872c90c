// A log's records as rows, whose folded redraws and cut text open on a click.
import { fill, h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { ask, source } from "../lib/source.js";

/** The positions at which a row's records start and end, as the server takes them. */
export function spanOf(row) {
  return { from: row.first.join("."), to: `${row.line}.${row.record + 1}` };
}

/** The parts of a row after its line number. `gap` shows a number of bytes that are left out. */
export function recordParts(row, gap = (text) => h("span.fold", text)) {
  const [before, after] = row.cut.map((bytes) => bytes > 0 && gap(`${count(bytes)} more bytes`));
  const pieces = row.pieces.map((piece, number) => (number % 2 ? h("mark", piece) : piece));
  return [h("span.rank", { title: row.rank !== null && `rank ${row.rank}` }, row.rank), h("span.text", before, pieces, after)];
}

/**
 * `log` has the parameters that name the log, `marks` tells whether a row stands out, and `address` gives the link of
 * its line number, if it has one. The element keeps the row as its `row`.
 */
export function recordRow(row, options) {
  const { log, marks, address } = options;

  function opener(text, values) {
    async function onclick({ target }) {
      target.classList.add("loading");
      try {
        const { rows } = await ask("log", { ...log, ...values, before: 0, after: 0 });
        root.replaceWith(...rows.map((each) => recordRow({ ...each, whole: values.whole }, options)));
      } catch (error) {
        target.classList.remove("loading");
        if (error.name !== "AbortError") fill(target, `${text}: ${error.message}`);
      }
    }
    return source.live && values ? h("button.fold", { onclick, title: "Show them" }, text) : h("span.fold", text);
  }

  const href = address(row);
  const whole = !row.whole && { ...spanOf(row), whole: true, match: row.match?.join(".") };
  const [rank, text] = recordParts(row, (bytes) => opener(bytes, whole));
  if (row.redraws) text.append(opener(`${plural(row.redraws, "redraw")} folded`, { ...spanOf(row), unfold: true }));
  const root = h(
    "div.record",
    { class: [row.level, marks(row) && "marked"].filter(Boolean).join(" "), "data-line": row.line },
    h(href ? "a.line" : "span.line", { href, "data-row": Boolean(href), tabindex: href && -1 }, row.line),
    rank,
    text,
  );
  return Object.assign(root, { row });
}
