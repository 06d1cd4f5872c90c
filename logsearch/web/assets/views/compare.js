// Some runs side by side: their curves overlaid, and the settings that differ.
import { change, link, returnLink } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, duration, plural, time, value } from "../lib/format.js";
import { distinctNames, distinctValue } from "../lib/names.js";
import { Panel } from "../lib/panel.js";
import { source } from "../lib/source.js";
import { card, folded, standing, table, wrapped } from "../parts/blocks.js";
import { swatch } from "../parts/chart.js";
import { curves } from "../parts/curves.js";
import { runLink, shortened } from "../parts/links.js";
import { cutShort, empty } from "../parts/states.js";

function legend({ rows }, runs) {
  const without = (run) => () => change({ run: runs.filter((other) => other !== run) });
  const remove = ({ run }) => runs.length > 1 && h("button.plain", { onclick: without(run), "aria-label": `Remove ${run}` }, "×");
  const absent = h("span.warn", source.live ? "no longer in the index" : "not in this report");
  const columns = [
    ["", (row) => swatch(runs.indexOf(row.run)), "tick"],
    ["Run", (row) => (row.absent ? shortened(row.run) : runLink(row.run, { "data-row": true })), "fills"],
    ["Outcome", (row) => (row.absent ? absent.cloneNode(true) : standing(row))],
    ["Cause", (row) => row.cause],
    ["Last step", (row) => Number.isFinite(row.last_step) && count(row.last_step), "number"],
    ["Duration", (row) => duration(row.seconds), "number"],
    ["Started", (row) => time(row.start), "number dim"],
    ["", remove],
  ];
  return table(columns, runs.map((run) => rows.find((row) => row.run === run) ?? { run, absent: true }));
}

/**
 * A row is a key, and a Map from each run that has it to its text. Keys that the most runs have come first.
 * Of `runs`, those that are `present` get a column.
 */
function sideBySide(heading, rows, runs, present) {
  const cell = (run) => ([, texts]) => {
    if (!texts.has(run)) return h("span.dim", { title: "Not in this run's logs" }, "–");
    return wrapped(distinctValue(texts.get(run), [...texts.values()]), texts.get(run));
  };
  const labels = distinctNames(runs);
  const name = (run, number) => h("span.wrapped", { title: run }, swatch(number), labels[number]);
  const columns = [[heading, ([key]) => wrapped(key), "key mono"], ...present.map((run) => [name(run, runs.indexOf(run)), cell(run), "shares mono"])];
  return folded(heading, rows.toSorted(([key, a], [other, b]) => b.size - a.size || (key < other ? -1 : 1)), 25, (some) => table(columns, some));
}

function differing(answer, runs) {
  const rows = answer.rows.map(([key, variants]) => [key, new Map(variants.map(([run, , text]) => [run, text]))]);
  return rows.length ? [sideBySide("Key", rows, runs, answer.runs), cutShort(answer, "logsearch runs --varying")] : empty("No setting differs.");
}

function lastValues(answer, runs) {
  const byName = [...Map.groupBy(answer.rows, (row) => row.name)];
  const rows = byName.map(([name, own]) => [name, new Map(own.map((row) => [row.run, value(row.last)]))]);
  return rows.length ? [sideBySide("Metric", rows, runs, answer.runs), cutShort(answer, "logsearch metrics")] : empty("No metrics were found in the logs.");
}

export function compareView(first) {
  const runs = [...new Set(first.getAll("run"))];
  if (!runs.length) return { root: empty("No run is ticked.", h("a", { href: link("runs") }, "Show the runs")), update() {} };
  const charts = curves(runs);
  const [summary, varying, series] = [legend, differing, lastValues].map((render) => new Panel((answer) => render(answer, runs)));

  function update(params) {
    summary.show("summary", { run: runs });
    charts.update(params);
    varying.show("varying", { run: runs });
    series.show("series", { run: runs });
  }

  const choose = returnLink("runs", "table", "charts", () => ({ tick: runs }));
  const root = h(
    "div.compared",
    h("div.title", h("h1", `Comparing ${plural(runs.length, "run")}`), h("a.button", choose, "Choose runs")),
    h("section.card", { "aria-label": "Runs" }, summary.root),
    charts.root,
    card("Settings that differ", varying.root),
    card("Last metric values", series.root),
  );
  return { root, update };
}
