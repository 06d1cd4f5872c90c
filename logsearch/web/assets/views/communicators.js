// NCCL's communicators in one attempt.
import { h } from "../lib/dom.js";
import { count, listed, ranks } from "../lib/format.js";
import { card, folded, table } from "../parts/blocks.js";
import { placeLink } from "../parts/links.js";
import { cutShort } from "../parts/states.js";

function state(row) {
  const text = `${count(row.complete.length)} of ${row.nranks === null ? "?" : count(row.nranks)}`;
  return row.missing.length ? [h("span.bad", text), h("div.dim", `not ${ranks(row.missing)}`)] : text;
}

function links(row) {
  const text = row.transports.map(([name, number]) => `${count(number)} ${name}`).join(", ");
  return [h("span.clipped", { title: text }, text), row.sockets && h("span.clipped.warn", "over TCP sockets")];
}

const COLUMNS = [
  ["Communicator", (row) => placeLink(row, row.comm) || row.comm, "mono"],
  ["Completed init", state],
  ["Hosts", (row) => h("span", { title: listed(row.hosts, 40) }, row.hosts.length || ""), "number"],
  ["Channels", (row) => row.channels, "number"],
  ["Links", links, "fills"],
];

export function communicators(answer) {
  if (!answer.total) return null;
  const versions = [...new Set(answer.rows.map((row) => row.version).filter(Boolean))];
  const content = [folded("communicators", answer.rows, 6, (rows) => table(COLUMNS, rows)), cutShort(answer, "logsearch nccl")];
  return card("NCCL communicators", content, h("span.dim", listed(versions)));
}
