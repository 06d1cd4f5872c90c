// The charts of one run, of several or of a chain, with the controls that they share.
import { change, current } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { Panel } from "../lib/panel.js";
import { ask, source } from "../lib/source.js";
import { card } from "./blocks.js";
import { Chart } from "./chart.js";
import { choice, field, menu, picker, toggle } from "./controls.js";
import { empty } from "./states.js";

const USUAL = 6; // charts, until the user chooses
const MOST = 12;
const NONE = " "; // in the address, where no `metric` at all means the usual ones
const SMOOTHING = [["", "No smoothing"], ...["0.6", "0.9", "0.99"].map((weight) => [weight, `Smoothing ${weight}`])];

/** The main metrics that the most runs share. */
function mainMetrics(summaries) {
  const having = Map.groupBy(summaries.flatMap((summary) => summary.metrics), (name) => name);
  return [...having.keys()].sort((a, b) => having.get(b).length - having.get(a).length).slice(0, USUAL);
}

/** With a `chain`, `runs` has only its name. */
export function curves(runs, chain = null) {
  const charts = new Map();
  const grid = h("div.charts");
  let [usual, names, attempt] = [null, [], null];
  const choose = (metric) => change({ metric: metric.length ? metric : NONE });
  const add = (name) => choose([...new Set([...names, name])]);
  const adder = source.live ? picker("Add a metric", add) : menu("Add a metric", [...new Set(runs.flatMap((name) => source.curvesOf(name, chain)))].sort(), add);
  const rank = field("rank", { placeholder: "Ranks: 0,4-7", "aria-label": "Only these ranks", size: 11, hidden: !source.live });
  const only = toggle("only", "Only this attempt", "Leave out the other attempts' points");
  const controls = [only, rank, choice("smooth", "Smoothing", SMOOTHING), toggle("log", "Log scale", "A logarithmic y axis")];
  const unzoom = h("button", { onclick: () => change({ axis: null, from: null, to: null }) }, "Reset zoom");
  const hint = h("span.dim.hint", source.live ? "Drag to zoom. Click a point to open its line." : "Drag to zoom. Long curves are thinned, and keep their extremes.");
  const surplus = h("p.foot");

  adder.input?.addEventListener("focus", async () => {
    const asked = chain ? ask("chain_metrics", { chain }) : ask("series", { run: runs });
    const { rows, names = rows.map((row) => row.name) } = await asked.catch(() => ({ rows: [] }));
    adder.offer([...new Set(names)].map((name) => [name, ""]));
  });

  function arrange(params) {
    names = params.has("metric") ? params.getAll("metric").filter((name) => name !== NONE) : usual;
    names = [...new Set(names)];
    fill(surplus, `Up to ${MOST} charts are drawn. Remove some to see ${names.slice(MOST).join(", ")}.`).hidden = names.length <= MOST;
    const drawn = names.slice(0, MOST);
    for (const name of [...charts.keys()].filter((each) => !drawn.includes(each))) {
      charts.get(name).panel.forget();
      charts.delete(name);
    }
    for (const name of drawn.filter((each) => !charts.has(each))) {
      charts.set(name, new Chart(name, runs, () => choose(names.filter((other) => other !== name))));
    }
    const roots = drawn.map((name) => charts.get(name).root);
    if (!roots.length) fill(grid, empty(usual.length ? "No metric is chosen." : "No metrics were found in the logs."));
    else if (roots.length !== grid.children.length || roots.some((root, n) => root !== grid.children[n])) fill(grid, roots);
    const state = Object.fromEntries(["rank", "smooth", "log", "axis", "from", "to"].map((name) => [name, params.get(name)]));
    for (const chart of charts.values()) chart.show({ ...state, chain, attempt: params.has("only") ? attempt : null });
  }

  const panel = new Panel(({ rows }) => {
    usual = mainMetrics(rows);
    arrange(current().params);
    return [grid, surplus];
  }, "Reading metrics…");

  /** `chosen` is the number of an attempt, if the run has several. */
  function update(params, chosen = null) {
    attempt = source.live ? chosen : null;
    only.root.hidden = !attempt;
    for (const control of controls) control.update(params);
    unzoom.hidden = !params.has("axis");
    if (chain) panel.show("chain_metrics", { chain });
    else panel.show("summary", { run: runs });
    if (usual) arrange(params);
  }

  return { root: card(chain ? "Curves, without the steps that were redone" : "Curves", panel.root, hint, unzoom, controls.map(({ root }) => root), adder.root), update };
}
