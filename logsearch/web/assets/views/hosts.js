// The view of all hosts, as `logsearch hosts` lists them.
import { h } from "../lib/dom.js";
import { count, time } from "../lib/format.js";
import { source } from "../lib/source.js";
import { explained, table, wrapped } from "../parts/blocks.js";
import { hostLink, placeLink } from "../parts/links.js";
import { listing } from "../parts/listing.js";
import { lacking, pager } from "../parts/pager.js";
import { empty } from "../parts/states.js";

function tally(number, kind) {
  return h("span", { class: number ? kind : "dim" }, count(number));
}

function hostTable(answer, { host, since }) {
  if (!answer.total && (host.length || since.length)) return empty("No host matches.");
  if (!answer.total) return empty("No attempt names its hosts.", "NCCL_DEBUG=INFO prints them, and sacct's NodeList has them.");
  const columns = [
    ["Host", (row) => hostLink(row.host, { since }, { "data-row": true }), "host-name"],
    [explained("Attempts", "The attempts that ran there"), (row) => count(row.attempts), "number"],
    [explained("Failures", "The failures that the evidence blames on it"), (row) => tally(row.failures, "bad"), "number"],
    ["Causes", (row) => wrapped(row.causes.join(", ")), "causes"],
    [explained("Events", "The hardware faults in its own log"), (row) => tally(row.events, "warn"), "number"],
    ["Last failure", (row) => time(row.last_failure), "number"],
    ["Evidence", ({ evidence }) => evidence && wrapped(evidence.text.trim()), "fills mono"],
    ["Line", ({ evidence }) => evidence && placeLink(evidence), "number cited"],
  ];
  return [table(columns, answer.rows), pager(answer, "host", ...lacking(source.cut?.hosts))];
}

export function hostsView() {
  return listing({
    question: "hosts",
    title: "Hosts",
    filter: "host",
    label: source.live ? "Filter by name, glob or list: gpu-[01-08]" : "Filter by name or glob",
    waiting: "Counting the attempts of each host…",
    hint: "A failure counts against a host only where the logs have evidence against it.",
    draw: hostTable,
  });
}
