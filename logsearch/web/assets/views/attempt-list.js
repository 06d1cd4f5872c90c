// The columns of a table of attempts from several runs.
import { h } from "../lib/dom.js";
import { target } from "../parts/blame.js";
import { outcome } from "../parts/blocks.js";
import { attemptLink, placeLink } from "../parts/links.js";
import { factColumns } from "./attempts.js";

/** Only those that some row has a text for. `more` go before the outcome. */
export function attemptColumns(rows, ...more) {
  const columns = [
    ["Run", (row) => attemptLink(row, { "data-row": true }), "fills"],
    ...factColumns(rows),
    ...more,
    ["Outcome", (row) => outcome(row.outcome)],
    ["Cause", (row) => row.cause && h("span", { title: row.message }, row.cause)],
    ["Points at", target],
    ["Line", (row) => placeLink(row.place, row.place.line), "number"],
  ];
  return columns.filter(([, cell]) => rows.some(cell));
}
