// The view of a search. Its parameters are the command line's flags.
import { change, picked } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { zone } from "../lib/format.js";
import { source } from "../lib/source.js";
import { chip, choice, field, toggle } from "../parts/controls.js";
import { empty } from "../parts/states.js";
import { counts } from "./counts.js";
import { hits } from "./hits.js";

const LEVELS = [["", "Any level"], ...["debug", "info", "warning", "error"].map((name) => [name, `${name} and worse`]), ["critical", "critical"]];
const USUAL = { run: "name or glob", rank: "0,4-7", host: "gpu-0*", since: "3h, 2025-06-01", until: "2025-06-02" };
const RARE = {
  or: "another query",
  exclude: "a query to drop",
  where: "grad_norm>100",
  step: "100-200",
  file: "*.err",
  device: "0",
  channel: "0-3",
  peer: "8",
  transport: "NET/*",
};
const FILTERS = [...Object.keys(USUAL), "level", ...Object.keys(RARE)];
const MANNERS = ["fixed", "regex", "operators", "match_case", "invert"];
const EXAMPLES = [
  ["NCCL Init COMPLETE", { q: "NCCL Init COMPLETE" }],
  ["*Error", { q: "*Error" }],
  ["--level error", { level: "error" }],
  ["--where loss=nan", { where: "loss=nan" }],
];

function filterField([name, placeholder]) {
  const { root, update } = field(name, { placeholder });
  return { root: h("label", h("span", name === "exclude" ? "not" : name), root), update };
}

function invitation() {
  const examples = EXAMPLES.map(([text, values]) => h("button.chip.mono", { onclick: () => change(values) }, text));
  const rule = "A record matches when it holds every term, in any order and any case. * stands for any non-space characters.";
  return h("section.card", empty(rule, h("span.chips", examples)));
}

export function searchView() {
  const query = field("q", { placeholder: "Words to find, or a pasted line", "aria-label": "Query", class: "query" });
  const manners = [
    toggle("fixed", "Substring", "The query is one literal substring (-F)", { regex: null, operators: null }),
    toggle("regex", "Regex", "The query is a regular expression (-E)", { fixed: null, operators: null }),
    toggle("operators", "Operators", 'The query has OR, AND, NOT, parentheses and "phrases" (-Q)', { fixed: null, regex: null }),
    toggle("match_case", "Match case", "Match case (-s)"),
    toggle("invert", "Invert", "Records that do not match (-v)"),
    choice("order", "Order", [["", "By run and line"], ["oldest", "Oldest first"], ["newest", "Newest first"]]),
  ];
  const usual = [...Object.entries(USUAL).map(filterField), choice("level", "Level", LEVELS)];
  const rare = Object.entries(RARE).map(filterField);
  const rareRow = h("div.filters", { hidden: true }, rare.map(({ root }) => root));
  const more = h("button.plain", { onclick: () => (more.ariaExpanded = !(rareRow.hidden = !rareRow.hidden)) }, "More filters");
  const [found, counted, chips, start] = [hits(), counts(), h("div.chips"), invitation()];
  const again = h("button", { onclick: () => search(true) }, "Search again");
  const stale = h("p.notice", { hidden: true }, "New logs have been indexed. ", again);
  const results = h("div.results", counted.side, h("div", stale, counted.timeline, found.root));
  let [values, order, asked, commit] = [];

  function search(anew) {
    const key = JSON.stringify([values, order]);
    if (anew || key !== asked) [asked, commit] = [key, source.commit];
    stale.hidden = commit === source.commit;
    found.show({ ...values, sort: order && "time", reverse: order === "newest" }, commit);
    counted.show(values, commit);
  }

  function update(params) {
    for (const control of [query, ...manners, ...usual, ...rare]) control.update(params);
    if (Object.keys(RARE).some((name) => params.has(name))) rareRow.hidden = false;
    const given = FILTERS.flatMap((name) => params.getAll(name).map((value) => [name, value]));
    const without = (name, value) => ({ [name]: params.getAll(name).filter((other) => other !== value) });
    fill(chips, given.map(([name, value]) => chip(`${name}: ${value}`, without(name, value))));
    const { or, ...rest } = picked(params, [...FILTERS, ...MANNERS]);
    [values, order] = [{ q: [...params.getAll("q"), ...or], ...rest, ...zone() }, params.get("order")];
    results.hidden = !values.q.length && !given.length;
    start.hidden = !results.hidden;
    if (!results.hidden) return search(false);
    found.stop();
    counted.stop();
    if (!document.activeElement.matches("input")) query.root.focus();
  }

  const root = h(
    "div.search",
    h("div.toolbar", { role: "search" }, query.root, manners.map(({ root }) => root)),
    h("div.filters", usual.map(({ root }) => root), more),
    rareRow,
    chips,
    start,
    results,
  );
  return { root, update };
}
