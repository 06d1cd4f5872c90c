// The failed attempts among the chosen runs, by message and by host.
import { change, link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, listed, plural } from "../lib/format.js";
import { source } from "../lib/source.js";
import { card, folded, table } from "../parts/blocks.js";
import { cutShort, empty } from "../parts/states.js";

function narrowing(name, text, values) {
  const onclick = () => change({ ...values, page: null });
  return h("button.link.clipped", { onclick, title: `Only the runs with this ${name}` }, text);
}

function example({ run, attempt, pattern }) {
  const href = run && (source.live || source.has(run)) && link("run", { run, attempt });
  return h("a.clipped.mono", { href, title: `${pattern}\n\nFor example in ${run}` }, pattern);
}

const BY_CAUSE = [
  ["Attempts", (row) => count(row.failures), "number"],
  ["Cause", (row) => narrowing(`cause, ${row.cause}`, row.cause, { cause: row.cause }), "fills"],
];
const BY_MESSAGE = [
  ["Attempts", (row) => count(row.count), "number"],
  ["Runs", (row) => narrowing("message", count(row.runs), { cause: row.cause, message: row.pattern }), "number"],
  ["Cause", (row) => row.cause],
  ["Message", example, "fills"],
];
const BY_HOST = [
  ["Attempts", (row) => count(row.failures), "number"],
  ["Host", (row) => narrowing(`host, ${row.host}`, row.host, { host: row.host }), "host-name"],
  ["Causes", (row) => h("span.clipped", { title: row.causes.join(", ") }, listed(row.causes)), "fills"],
];

export function failures({ failed, causes, messages, hosts }) {
  if (!failed) return null;
  const grouped = (groups, columns, by) => [
    folded(by, groups.rows, source.live ? 5 : 10, (rows) => table(columns, rows)),
    cutShort(groups, `logsearch why --by ${by}`),
  ];
  return h(
    "div.failures",
    card("Failures by cause", grouped(causes, BY_CAUSE, "cause")),
    card("Failures by message", grouped(messages, BY_MESSAGE, "message"), h("span.dim", plural(failed, "failed attempt"), !source.live && " in the whole report")),
    card("Failures by host", hosts.total ? grouped(hosts, BY_HOST, "host") : empty("No failure points at a host."), hosts.total > 0 && h("a.place", { href: link("hosts") }, "See the evidence")),
  );
}
