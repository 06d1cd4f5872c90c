// The view of one host: the evidence against it, and the attempts that ran there.
import { picked } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, time } from "../lib/format.js";
import { Panel } from "../lib/panel.js";
import { source } from "../lib/source.js";
import { citations, pointsAt } from "../parts/blame.js";
import { card, factList, folded, table } from "../parts/blocks.js";
import { period } from "../parts/controls.js";
import { attemptLink, placeLink } from "../parts/links.js";
import { FIRST_PAGE, pager } from "../parts/pager.js";
import { cutShort, empty } from "../parts/states.js";
import { attemptColumns } from "./attempt-list.js";

function failure(row) {
  const about = [row.job_id && `job ${row.job_id}`, row.user, time(row.end_time)].filter(Boolean).join(" · ");
  const alone = row.points_at === "node" && row.blamed_hosts.length === 1;
  return h(
    "article.blamed-on",
    h("div.head", h("b.bad", row.cause), attemptLink(row), h("span.dim", about), h("span.spacer"), !alone && h("span", pointsAt(row))),
    citations([{ ...row.place, text: row.message }, ...row.evidence.rows], row.evidence.total + 1),
  );
}

const FAULTS = [
  ["Time", (row) => time(row.time, true) || h("span.dim", { title: "Its stamp counts from boot" }, "unknown")],
  ["Cause", (row) => row.cause],
  ["Text", (row) => h("span.clipped.mono", { title: row.text }, row.text), "fills"],
  ["Line", (row) => placeLink(row), "number cited"],
];

function details({ host, blamed, faults, ...row }) {
  const failures = [folded("failures", blamed.rows, 4, (rows) => rows.map(failure)), cutShort(blamed, `logsearch why --host ${host} --failed`)];
  const events = [folded("faults", faults.rows, 6, (rows) => table(FAULTS, rows)), cutShort(faults, "logsearch view")];
  return [
    factList([["Attempts", count(row.attempts)], ["Failures", count(row.failures)], ["Events", count(row.events)], ["Last failure", time(row.last_failure)]]),
    card("Failures blamed on it", blamed.total ? failures : empty("No failure is blamed on this host.")),
    card("Faults in its own log", faults.total ? events : empty("No indexed log of this host shows a hardware fault.")),
  ];
}

function visits(answer, host) {
  if (!answer.total) return null;
  const foot = source.live ? pager(answer, "attempt") : cutShort(answer, `logsearch why --host ${host}`);
  return card("Attempts that ran there", [table(attemptColumns(answer.rows), answer.rows), foot]);
}

export function hostView(first) {
  const host = first.get("host");
  const since = period(FIRST_PAGE);
  const [evidence, attempts] = [new Panel(details, "Gathering the evidence…"), new Panel((answer) => visits(answer, host), "")];

  function update(params) {
    since.update(params);
    evidence.show("host", picked(params, ["host", "since"]));
    attempts.show("visits", picked(params, ["host", "since", "page"]));
  }

  return { root: h("div.detail", h("div.title", h("h1", host), source.live && since.root), evidence.root, attempts.root), update };
}
