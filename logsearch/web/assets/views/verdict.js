// How an attempt ended, with its traceback and the lines around its cause; and the table of attempts.
import { change } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { listed, ranks } from "../lib/format.js";
import { Panel } from "../lib/panel.js";
import { card, folded, outcome, table } from "../parts/blocks.js";
import { logAddress, placeLink } from "../parts/links.js";
import { recordRow } from "../parts/records.js";
import { cutShort } from "../parts/states.js";

const AROUND = 8; // records on each side of a cause

function where(row) {
  if (row.ranks.length > 1) return ranks(row.ranks);
  if (row.rank === null) return row.host;
  return `rank ${row.rank}${row.host ? ` (${row.host})` : ""}`;
}

function headline(row) {
  if (row.outcome === "unknown") return "The logs show neither a finish nor a failure";
  if (row.outcome === "ok") return "The run finished";
  return [row.cause, where(row) && h("span.dim", ` on ${where(row)}`)];
}

/** Scrolls a box, once it is shown, to where `part` of it can be seen. */
function scrolledTo(box, part) {
  requestAnimationFrame(() => (box.scrollTop = part ? part.offsetTop - box.clientHeight / 2 : box.scrollHeight));
  return box;
}

export function verdict() {
  let shown;
  const root = h("section.card.verdict", { "aria-label": "Verdict" });
  const around = new Panel(({ rows }) => {
    const records = rows.map((row) => recordRow(row, shown.line, (line) => logAddress({ ...shown, line })));
    const box = h("div.records.boxed", { tabindex: 0 }, records);
    return rows.length > 0 && [h("h3", "Around the cause"), scrolledTo(box, box.querySelector(".marked"))];
  });

  function show(row, attempts) {
    const failed = row.outcome === "failed";
    if (row !== shown) {
      shown = row;
      const hosts = row.suspect_hosts.length ? ` (${listed(row.suspect_hosts)})` : "";
      const traceback = row.traceback.length > 0 && scrolledTo(h("pre.boxed", { tabindex: 0 }, row.traceback.join("\n")));
      root.dataset.outcome = row.outcome;
      fill(
        root,
        h("div.head", outcome(row.outcome), h("h2", headline(row)), attempts > 1 && h("span.dim", `Attempt ${row.attempt} of ${attempts}`), row.line && placeLink(row)),
        row.suspects.length > 0 && h("p.suspects", `The others were waiting for ${ranks(row.suspects)}${hosts}.`),
        failed && !traceback && h("pre.message", row.message?.trim()),
        failed && h("div.evidence", traceback && h("div", h("h3", "Traceback"), traceback), row.line && around.root),
      );
    }
    if (failed && row.line) around.show("log", { run: row.run, file: row.file, line: row.line, before: AROUND, after: AROUND });
  }

  return { root, show };
}

export function attemptTable(attempts, chosen) {
  const number = ({ attempt }) =>
    h("button.link", { onclick: () => change({ attempt }), "aria-current": attempt === chosen.attempt && "true" }, `Attempt ${attempt}`);
  const columns = [
    ["", number],
    ["Outcome", (row) => outcome(row.outcome)],
    ["Cause", (row) => row.cause],
    ["Where", (row) => row.outcome === "failed" && where(row)],
    ["Message", (row) => h("span.clipped.mono", { title: row.message }, row.message), "fills"],
    ["Line", (row) => placeLink(row, row.line), "number"],
  ];
  const rows = attempts.rows.toReversed();
  const few = Math.max(5, rows.indexOf(chosen) + 1);
  return card("Attempts", [folded(rows, few, (some) => table(columns, some)), cutShort(attempts, "logsearch why")]);
}
