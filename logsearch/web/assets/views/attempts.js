// The table of a run's attempts, and the words for what is known of one.
import { change } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { count, duration, ranks, time } from "../lib/format.js";
import { distinctValue } from "../lib/names.js";
import { card, folded, outcome, table, wrapped } from "../parts/blocks.js";
import { chainLink, hostLinks, placeLink } from "../parts/links.js";
import { cutShort } from "../parts/states.js";

export function where(row) {
  if (row.ranks.length > 1) return ranks(row.ranks);
  if (row.rank === null) return row.host;
  return `rank ${row.rank}${row.host ? ` (${row.host})` : ""}`;
}

function steps({ first_step: first, last_step: last }) {
  return [...new Set([first, last].filter(Number.isFinite))].map(count).join("–");
}

function changes({ changed: { rows, total } }) {
  const shown = rows.map(([key, ...values]) => `${key}: ${values.map((text) => distinctValue(text, values)).join(" → ")}`);
  return total > 0 && wrapped([...shown, ...(total > rows.length ? [`and ${count(total - rows.length)} more`] : [])].join("\n"));
}

/** Each is a heading, and the text that an attempt has for it, if any. */
export const FACTS = [
  ["Job", (row) => row.job_id],
  ["User", (row) => row.user],
  ["Started", (row) => time(row.start_time)],
  ["Ran", (row) => row.start_time && row.end_time && duration((new Date(row.end_time) - new Date(row.start_time)) / 1000)],
  ["Steps", steps],
  ["GPUs", (row) => row.gpus && count(row.gpus)],
  ["Hosts", (row) => hostLinks(row.hosts ?? [])],
  ["Chain", (row) => row.chain && chainLink(row.chain)],
];

/** The FACTS that fit into a table and that some of these attempts have. */
export function factColumns(rows) {
  const facts = FACTS.filter(([heading, text]) => !["Hosts", "Chain"].includes(heading) && rows.some(text));
  return facts.map(([heading, text]) => [heading, (row) => text(row) || null, heading === "User" ? null : "number"]);
}

function listing(attempts, chosen) {
  const number = ({ attempt }) => h("button.link", { onclick: () => change({ attempt }), value: attempt }, `Attempt ${attempt}`);
  const rows = attempts.rows.toReversed();
  const known = ([, cell]) => rows.some(cell);
  const columns = [
    ["", number],
    ...factColumns(rows),
    ["Outcome", (row) => outcome(row.outcome)],
    ["Cause", (row) => row.cause],
    ["Where", (row) => row.outcome === "failed" && where(row)],
    ["Message", (row) => h("span.clipped.mono", { title: row.message }, row.message), "fills"],
    ...[["Changed settings", changes, "key mono"]].filter(known),
    ["Line", (row) => placeLink(row.place, row.line), "number"],
  ];
  const few = Math.max(5, rows.indexOf(chosen) + 1);
  return card("Attempts", [folded("attempts", rows, few, (some) => table(columns, some)), cutShort(attempts, "logsearch why")]);
}

/** Choosing an attempt redraws nothing, so the table keeps its place and the keyboard. */
export function attemptTable() {
  const root = h("div");
  let shown;
  function show(attempts, chosen) {
    if (attempts !== shown || !root.querySelector(`button[value="${chosen.attempt}"]`)) {
      fill(root, (shown = attempts).total > 1 && listing(attempts, chosen));
    }
    for (const button of root.querySelectorAll("button[value]")) button.ariaCurrent = button.value === String(chosen.attempt) ? "true" : null;
  }
  return { root, show };
}
