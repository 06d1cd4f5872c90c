// The view of all chains, as `logsearch goodput` lists them.
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { source } from "../lib/source.js";
import { explained, table } from "../parts/blocks.js";
import { chainLink } from "../parts/links.js";
import { listing } from "../parts/listing.js";
import { lacking, pager } from "../parts/pager.js";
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
  return listing({
    question: "chains",
    title: "Chains",
    filter: "run",
    label: "Filter by the name of any of its runs",
    waiting: "Linking the attempts…",
    hint: "A chain is one training that was resumed. Those that lost the most GPU hours come first.",
    draw: chainTable,
  });
}
