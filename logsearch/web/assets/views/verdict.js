// How an attempt ended: the line of its cause, with what it points at, the evidence, its traceback and the lines around it.
import { fill, h } from "../lib/dom.js";
import { Panel } from "../lib/panel.js";
import { source } from "../lib/source.js";
import { citations, pointsAt, suspects } from "../parts/blame.js";
import { factList, outcome } from "../parts/blocks.js";
import { logAddress, placeLink } from "../parts/links.js";
import { recordRow } from "../parts/records.js";
import { omitted } from "../parts/states.js";
import { FACTS, where } from "./attempts.js";

const AROUND = 8; // records on each side of a cause

function headline(row) {
  if (row.outcome === "unknown") return "The logs show neither a finish nor a failure";
  if (row.outcome === "ok") return "The run finished";
  return [row.cause, where(row) && h("span.dim", ` on ${where(row)}`)];
}

/** Scrolls a box, once it is shown, to where `part` of it can be seen, or else to its end. */
function scrolledTo(box, part) {
  const watcher = new ResizeObserver(() => {
    if (!box.clientHeight) return;
    box.scrollTop = part ? part.offsetTop - Math.max(box.clientHeight - part.offsetHeight, 0) / 2 : box.scrollHeight;
    watcher.disconnect();
  });
  watcher.observe(box);
  return box;
}

/** With the error's own line marked, which pages of advice may follow. */
function traceback({ traceback: lines, message }) {
  const place = message ? lines.findLastIndex((line) => line.includes(message.trim())) : -1;
  const parts = lines.map((line, n) => [n > 0 && "\n", n === place ? h("mark", line) : line]);
  const box = h("pre.boxed", { tabindex: 0 }, parts);
  return h("div", h("h3", "Traceback"), scrolledTo(box, box.querySelector("mark")));
}

export function verdict() {
  let shown;
  const root = h("section.card.verdict", { "aria-label": "Verdict" });
  const around = new Panel((answer) => {
    if (answer.omitted) return omitted("lines around the cause", "logsearch view");
    const log = { run: answer.run, file: answer.file, version: answer.version };
    const options = { log, marks: (row) => row.line === shown.line, address: ({ line }) => logAddress({ ...log, line }) };
    const box = h("div.records.boxed", { tabindex: 0 }, answer.rows.map((row) => recordRow(row, options)));
    const marked = [...box.querySelectorAll(".marked")];
    const own = marked.find((row) => row.textContent.includes(shown.message?.trim())) ?? marked.at(-1);
    return answer.rows.length > 0 && [h("h3", "Around the cause"), scrolledTo(box, own)];
  });

  function show(row, attempts) {
    const failed = row.outcome === "failed";
    if (row !== shown) {
      shown = row;
      // With one attempt the run's own duration stands above, which also counts the clocks of progress bars.
      const facts = FACTS.filter(([name]) => attempts > 1 || name !== "Ran");
      root.dataset.outcome = row.outcome;
      around.forget().put(null); // its box has lost its place, and may be of another attempt
      fill(
        root,
        h("div.head", outcome(row.outcome), h("h2", headline(row)), attempts > 1 && h("span.dim", `Attempt ${row.attempt} of ${attempts}`), row.line && placeLink(row.place)),
        failed && h("pre.message", row.message?.trim()),
        row.suspects.length > 0 && h("p.suspects", suspects(row)),
        row.points_at && h("p.points", { class: row.blamed_hosts.length > 0 && "blames" }, pointsAt(row)),
        factList(facts.map(([name, text]) => [name, text(row)])),
        row.evidence.total > 0 && h("div.evidence", h("section", { "aria-label": "Evidence" }, h("h3", "Evidence"), citations(row.evidence.rows, row.evidence.total))),
        failed && h("div.evidence", row.traceback.length > 0 && traceback(row), row.line && around.root),
      );
    }
    // A report files the lines under the attempt, though they may be the accounting's.
    const filed = source.live ? {} : { run: row.run, attempt: row.attempt };
    if (failed && row.line) around.show("log", { ...row.place, ...filed, before: AROUND, after: AROUND });
  }

  return { root, show };
}
