// One page of the table of runs.
import { change, current } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, duration, size, time, value } from "../lib/format.js";
import { source } from "../lib/source.js";
import { standing, table } from "../parts/blocks.js";
import { runLink } from "../parts/links.js";
import { lacking, pager } from "../parts/pager.js";
import { empty } from "../parts/states.js";

export const FILTERS = ["run", "where", "kind", "outcome", "cause", "message", "host", "since"];
export const MOST_TICKED = 12;
const ALWAYS = ["run", "outcome", "cause", "duration", "files", "bytes", "size", "modified"]; // columns

export function showTicks(root, ticked) {
  for (const box of root.querySelectorAll("[type=checkbox]")) {
    box.checked = ticked.includes(box.value);
    box.disabled = !box.checked && ticked.length >= MOST_TICKED;
  }
  return root;
}

function tickBox({ run }) {
  function onchange({ target }) {
    const others = current().params.getAll("tick").filter((name) => name !== run);
    change({ tick: target.checked ? [...others, run] : others }, true);
  }
  const attributes = { type: "checkbox", value: run, "aria-label": `Tick ${run}`, "data-key": `tick ${run}`, onchange };
  return (source.live || source.has(run)) && h("input", attributes);
}

function heading(name, text, values) {
  const [sort, reverse] = [values.sort, values.reverse].map((given) => [given].flat()[0]);
  const onclick = () => change({ sort: name, reverse: sort === name && !reverse, page: null });
  const arrow = sort === name && h("span.arrow", reverse ? " ↓" : " ↑");
  return h("button.sort", { onclick, title: `Sort by ${name}`, "data-key": `sort ${name}` }, text, arrow);
}

function chosenColumn(name, rows, values) {
  const cell = (row) => (name === "kind" ? row.kind : Object.hasOwn(row.cells, name) ? row.cells[name] : null);
  const unsorted = [values.sort].flat()[0] === name && { sort: null, reverse: null };
  const onclick = () => change({ column: values.column.filter((other) => other !== name), ...unsorted });
  const remove = source.live && h("button.plain", { onclick, "aria-label": `Remove the column ${name}` }, "×");
  const numeric = rows.every((row) => cell(row) === null || cell(row) === "NaN" || !Number.isNaN(Number(cell(row))));
  const shown = (row) => h("span.clipped", { title: value(cell(row)) }, value(cell(row)));
  return [[heading(name, name, values), remove], shown, numeric ? "number" : null];
}

/** If `bare`, the answer has only what the catalog knows. */
export function runTable(answer, values, bare = false) {
  if (!answer.total) {
    const filtered = FILTERS.some((name) => values[name].length);
    return filtered ? empty("No run matches.", answer.hint) : empty("The index has no runs.", "Add some with `logsearch index PATH`.");
  }
  const column = (name, text, cell, kind) => [heading(name, text, values), cell, kind];
  const columns = [
    ["", tickBox, "tick"],
    column("run", "Run", (row) => runLink(row.run, { "data-row": true, "data-key": `run ${row.run}` }), "fills"),
    column("outcome", "Outcome", (row) => (bare && row.kind === "job" ? h("span.dim", "working…") : standing(row))),
    column("cause", "Cause", (row) => row.cause),
    column("duration", "Duration", (row) => duration(row.duration), "number"),
    ...values.column.filter((name) => !ALWAYS.includes(name)).map((name) => chosenColumn(name, answer.rows, values)),
    column("files", "Files", (row) => count(row.files), "number dim"),
    column("bytes", "Size", (row) => size(row.bytes), "number dim"),
    column("modified", "Modified", (row) => time(row.modified), "number dim"),
  ];
  return [showTicks(table(columns, answer.rows), current().params.getAll("tick")), pager(answer, "run", ...lacking(source.cut?.runs))];
}
