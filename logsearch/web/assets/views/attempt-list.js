// The columns of a table of attempts from several runs.
import { h } from "../lib/dom.js";
import { target } from "../parts/blame.js";
import { outcome } from "../parts/blocks.js";
import { attemptLink, placeLink } from "../parts/links.js";
import { factColumns } from "./attempts.js";

/** Only those that some row has a text for. `more` go before the outcome. */
export function attemptColumns(rows, ...more) {
  const columns = [
    ["Run", (row) => attemptLink(row, { "data-row": true }), "run-name"],
    ...factColumns(rows),
    ...more,
    ["Outcome", (row) => outcome(row.outcome)],
    ["Cause", (row) => row.cause],
    ["Points at", target],
  ];
  return [
    ...columns.filter(([, cell]) => rows.some(cell)),
    ["Message", (row) => row.outcome === "failed" && h("span.clipped.mono", { title: row.message }, row.message), "fills"],
    ["Line", (row) => placeLink(row.place, row.place.line), "number"],
  ];
}
