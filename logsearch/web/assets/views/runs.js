// The view of all runs: filters, the failures among them, and the table.
import { change, current, picked, returnLink } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { Panel } from "../lib/panel.js";
import { ask, source } from "../lib/source.js";
import { chip, choice, field, period, picker } from "../parts/controls.js";
import { FIRST_PAGE } from "../parts/pager.js";
import { failures } from "./failures.js";
import { FILTERS, MOST_TICKED, runTable, showTicks } from "./run-table.js";

const OUTCOMES = [["", "Any outcome"], ["failed", "Failed"], ["ok", "Ok"], ["unknown", "Unknown"]];
const KINDS = [["", "Any kind"], ["job", "Jobs"], ["node", "Node logs"], ["accounting", "Accounting"], ["other", "Other files"]];
const PATIENCE = 400; // milliseconds, after which the names are shown while the rest is worked out

/** What the table asks. With no order given, the newest come first. */
function tableValues(params) {
  const order = params.has("sort") ? picked(params, ["sort", "reverse"]) : { sort: "modified", reverse: true };
  const column = source.live ? params.getAll("column") : source.columns;
  return { ...picked(params, [...FILTERS, "page"]), ...order, column };
}

function filterControls() {
  const also = FIRST_PAGE;
  const named = "Filter by name or glob";
  return [
    field("run", { placeholder: named, "aria-label": named, class: "wide" }, { live: true, also }),
    source.live && field("where", { placeholder: "Where, such as loss<0.5", "aria-label": "Where" }, { also }),
    choice("kind", "Kind", KINDS, also),
    choice("outcome", "Outcome", OUTCOMES, also),
    source.live && period(also),
  ].filter(Boolean);
}

export function runsView() {
  let values;
  const controls = filterControls();
  const [chips, ticked] = [h("span.chips"), h("span.chips")];
  const add = (text) => change({ column: [...new Set([...values.column, ...text.split(",").map((name) => name.trim())])] });
  const adder = picker("Add a setting or metric", add);
  const comparing = () => returnLink("compare", "charts", "table", () => ({ run: current().params.getAll("tick") }));
  const table = new Panel((answer) => runTable(answer, values), "Reading the runs…");
  const failed = new Panel(failures, "Grouping the failures…");

  adder.input.addEventListener("focus", async () => {
    const { metrics = [], settings = [] } = await ask("columns", values).catch(() => ({}));
    adder.offer([...metrics.map((name) => [name, "last value"]), ...settings.map((name) => [name, "setting"])]);
  });

  async function showNamesFirst(asked) {
    const wanted = () => table.busy && table.root.isConnected && JSON.stringify(asked) === JSON.stringify(values);
    const answer = wanted() && (await ask("runs", { ...asked, bare: true }).catch(() => null));
    if (answer && wanted()) table.put(runTable(answer, asked, true));
  }

  function update(params) {
    values = tableValues(params);
    for (const control of controls) control.update(params);
    const narrowing = ["cause", "message", "host"].filter((name) => params.has(name));
    fill(chips, narrowing.map((name) => chip(`${name}: ${params.get(name)}`, { [name]: null, ...FIRST_PAGE })));
    const run = params.getAll("tick");
    fill(
      ticked,
      run.length > 0 && [
        h("button.plain", { onclick: () => change({ tick: null }, true) }, "Untick all"),
        h("a.button.primary.compare", { ...comparing(), title: `Up to ${MOST_TICKED}` }, `Compare ${run.length}`),
      ],
    );
    showTicks(table.root, run);
    table.show("runs", values);
    failed.show("failures", picked(params, FILTERS));
    if (source.live) setTimeout(showNamesFirst, PATIENCE, values);
  }

  const tools = [controls.map(({ root }) => root), chips, h("span.spacer"), ticked, source.live && adder.root];
  const root = h("div.runs", h("div.toolbar.sticks", tools), failed.root, h("section.card", { "aria-label": "Runs" }, table.root));
  return { root, update };
}
