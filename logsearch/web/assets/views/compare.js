// Some runs side by side: their curves overlaid, and the settings that differ.
import { change, link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, duration, fileName, plural, time, value } from "../lib/format.js";
import { Panel } from "../lib/panel.js";
import { card, folded, outcome, table } from "../parts/blocks.js";
import { swatch } from "../parts/chart.js";
import { curves } from "../parts/curves.js";
import { runLink } from "../parts/links.js";
import { empty } from "../parts/states.js";

const LEAD = 8; // characters shown before the first that differs

function legend({ rows }, runs) {
  const without = (run) => () => change({ run: runs.filter((other) => other !== run) });
  const remove = ({ run }) => runs.length > 1 && h("button.plain", { onclick: without(run), "aria-label": `Remove ${run}` }, "×");
  const columns = [
    ["", (row) => swatch(runs.indexOf(row.run)), "tick"],
    ["Run", (row) => runLink(row.run, { "data-row": true }), "fills"],
    ["Outcome", (row) => outcome(row.outcome)],
    ["Cause", (row) => row.cause],
    ["Last step", (row) => row.last_step !== null && count(row.last_step), "number"],
    ["Duration", (row) => duration(row.seconds), "number"],
    ["Started", (row) => time(row.start), "number dim"],
    ["", remove],
  ];
  return table(columns, rows);
}

/** Long values, such as paths, may differ only beyond where a cell ends. This many characters of all can go. */
function sharedStart(texts) {
  if (new Set(texts).size < 2) return 0;
  const differs = texts[0].split("").findIndex((mark, n) => texts.some((text) => text[n] !== mark));
  const shared = differs < 0 ? texts[0].length : differs;
  return shared > 2 * LEAD ? shared - LEAD : 0;
}

/** `cells` maps each run to a Map of its values. Keys that all the runs have come first. */
function sideBySide(heading, keys, cells, runs) {
  const having = (key) => runs.filter((run) => cells.get(run)?.has(key));
  const cell = (run) => (key) => {
    if (!cells.get(run)?.has(key)) return h("span.dim", "–");
    const given = having(key).map((each) => cells.get(each).get(key));
    const [text, cut] = [value(cells.get(run).get(key)), sharedStart(given.map(value))];
    return h("span.clipped", { title: text }, cut > 0 && "…", text.slice(cut));
  };
  const name = (run, number) => h("span.path", { title: run }, swatch(number), h("span", h("bdi", fileName(run))));
  const columns = [
    [heading, (key) => h("span.clipped", { title: key }, key), "mono"],
    ...runs.map((run, number) => [name(run, number), cell(run), "shares mono"]),
  ];
  return folded(keys.toSorted((a, b) => having(b).length - having(a).length), 25, (rows) => table(columns, rows));
}

function keysOf(cells) {
  return [...new Set([...cells.values()].flatMap((own) => [...own.keys()]))];
}

function differing({ rows }, runs) {
  const cells = new Map(rows.map((row) => [row.run, new Map(Object.entries(row.cells))]));
  const keys = keysOf(cells).filter((key) => new Set(runs.map((run) => JSON.stringify(cells.get(run)?.get(key)))).size > 1);
  return keys.length ? sideBySide("Key", keys, cells, runs) : empty("No setting differs.");
}

function lastValues({ rows }, runs) {
  const byRun = [...Map.groupBy(rows, (row) => row.run)];
  const cells = new Map(byRun.map(([run, own]) => [run, new Map(own.map((row) => [row.name, row.last]))]));
  return rows.length ? sideBySide("Metric", keysOf(cells), cells, runs) : empty("No metrics were found in the logs.");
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

  const root = h(
    "div.compared",
    h("div.title", h("h1", `Comparing ${plural(runs.length, "run")}`), h("a.button", { href: link("runs", { tick: runs }) }, "Choose runs")),
    h("section.card", { "aria-label": "Runs" }, summary.root),
    charts.root,
    card("Settings that differ", varying.root),
    card("Last metric values", series.root),
  );
  return { root, update };
}
