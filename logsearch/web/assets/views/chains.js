// The view of all chains, as `logsearch goodput` lists them.
import { picked } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { Panel } from "../lib/panel.js";
import { source } from "../lib/source.js";
import { explained, table } from "../parts/blocks.js";
import { field, period } from "../parts/controls.js";
import { chainLink } from "../parts/links.js";
import { FIRST_PAGE, lacking, pager } from "../parts/pager.js";
import { empty } from "../parts/states.js";

function known(number, text) {
  return number === null ? h("span.dim", { title: "The logs lack its GPUs or its times. The output of sacct has both." }, "unknown") : text(number);
}

function hours(number) {
  return number.toLocaleString("en-US", { minimumFractionDigits: 1, maximumFractionDigits: 1 });
}

function share(number) {
  return [h("span.meter", { style: { "--share": `${100 * number}%` } }), `${(100 * number).toFixed(1)}%`];
}

/** Each is a heading, what it means, and the text that a chain has for it. */
export const COSTS = [
  ["Attempts", "The attempts that carried the training on", (row) => count(row.attempts)],
  ["Failures", "Those of them that failed", (row) => count(row.failures)],
  ["GPU hours", "GPUs times duration, over all attempts", (row) => known(row.gpu_hours, hours)],
  ["Lost GPU hours", "Those after the step that the next attempt resumed from", (row) => known(row.lost_gpu_hours, hours)],
  ["Redone steps", "The steps that a later attempt did again", (row) => count(row.redone_steps)],
  ["Goodput", "The share of the GPU hours that was not lost", (row) => known(row.goodput, share)],
];

function chainTable(answer, { run, since }) {
  if (!answer.total && (run.length || since.length)) return empty("No chain matches.");
  if (!answer.total) return empty("No attempt resumes another.", "Attempts form a chain if they share a job name or a checkpoint path, and each resumes at a step that the one before had reached.");
  const columns = [
    ["Chain", (row) => chainLink(row.chain, { "data-row": true }), "fills"],
    ...COSTS.map(([heading, meaning, cell]) => [explained(heading, meaning), cell, "number"]),
  ];
  return [table(columns, answer.rows), pager(answer, "chain", ...lacking(source.cut?.chains))];
}

export function chainsView() {
  let values;
  const label = "Filter by the name of any of its runs";
  const name = field("run", { placeholder: label, "aria-label": label, class: "wide" }, { live: true, also: FIRST_PAGE });
  const controls = [name, ...(source.live ? [period(FIRST_PAGE)] : [])];
  const panel = new Panel((answer) => chainTable(answer, values), "Linking the attempts…");

  function update(params) {
    for (const control of controls) control.update(params);
    panel.show("chains", (values = picked(params, ["run", "since", "page"])));
  }

  const hint = h("span.dim.hint", "A chain is one training that was resumed. Those that lost the most GPU hours come first.");
  const root = h("div.listing", h("div.toolbar.sticks", controls.map(({ root }) => root), hint), h("section.card", { "aria-label": "Chains" }, panel.root));
  return { root, update };
}
