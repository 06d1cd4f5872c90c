// What a failure points at, in the words of `logsearch why`, and the lines that are the evidence.
import { h } from "../lib/dom.js";
import { count, listed, ranks } from "../lib/format.js";
import { hostLinks, placeLink } from "./links.js";

/** Such as "the node gpu-14", for a table. */
export function target({ points_at: kind, blamed_hosts: hosts }) {
  if (!hosts.length) return { node: "a node", network: "the network", program: "the program", outside: "outside the job" }[kind];
  return [kind === "network" ? "the network, on " : `the node${hosts.length > 1 ? "s" : ""} `, hostLinks(hosts)];
}

export function pointsAt(row) {
  const vague = {
    node: "at a node, but the logs do not say which",
    network: "at the network, and at no one host",
    program: "at the program, and at no host",
    outside: "outside the job: it was told to stop",
  };
  return row.points_at && ["This points ", row.blamed_hosts.length ? ["at ", target(row)] : vague[row.points_at], "."];
}

export function suspects({ cause, suspects: numbers, suspect_hosts: hosts }) {
  const who = ranks(numbers) + (hosts.length ? ` (${listed(hosts)})` : "");
  if (cause === "collective_mismatch") return `R${who.slice(1)} called another collective than the rest.`;
  return `The others ${["network_error", "nccl_error"].includes(cause) ? "lost" : "were waiting for"} ${who}.`;
}

/** `lines` each have a place and a `text`, and are the first of `total`. */
export function citations(lines, total = lines.length) {
  const row = (line) => h("li", placeLink(line), h("span.wrapped.mono", line.text.trim()));
  const rest = total > lines.length && h("p.dim", `${count(total - lines.length)} more lines. \`logsearch why --json\` gives all.`);
  return [h("ul.citations", lines.map(row)), rest];
}
