// The bar under one page of a long table.
import { change } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";

export const PAGE = 100; // rows
export const FIRST_PAGE = { page: null };

/** Each of `remarks` is a number, and what it counts. Those of 0 are left out. */
export function pager({ start, rows, total }, noun, ...remarks) {
  const [page, last] = [start / PAGE + 1, Math.ceil(total / PAGE)];
  function turn(text, to) {
    function onclick({ target }) {
      change({ page: to });
      const table = target.closest(".card");
      if (table.getBoundingClientRect().top < 0) table.scrollIntoView();
    }
    return h("button", { onclick, disabled: to === page || to < 1 || to > last, "data-key": text }, text);
  }
  return h(
    "div.foot.pager",
    h("span", last > 1 ? `${count(start + 1)}–${count(start + rows.length)} of ` : "", plural(total, noun)),
    remarks.map(([number, text]) => number > 0 && h("span", `· ${count(number)} ${text}`)),
    last > 1 && [h("span.spacer"), turn("First", 1), turn("Previous", page - 1), turn("Next", page + 1), turn("Last", last)],
  );
}

/** The remarks on what a report lacks of its `runs`, `hosts` or `chains`. */
export function lacking({ unlisted, undetailed } = {}) {
  return [[unlisted, "more did not fit into this report"], [undetailed, "have no page of their own in this report"]];
}
