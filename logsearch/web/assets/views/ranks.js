// An attempt's ranks by host, with the suspect and the blamed hosts standing out.
import { fill, h } from "../lib/dom.js";
import { plural, time } from "../lib/format.js";
import { card } from "../parts/blocks.js";
import { logAddress } from "../parts/links.js";
import { cutShort, omitted } from "../parts/states.js";

const KINDS = { suspect: "suspect", first: "failed first", struck: "reported the error" };

function standing(row) {
  const parts = [
    row.host,
    row.last_step !== null && `step ${row.last_step}`,
    row.last_collective !== null && `collective ${row.last_collective}`,
    time(row.last_time, true),
  ];
  const words = row.text ? h("span.mono", row.text) : "no line is labelled with this rank";
  return [h("b", `Rank ${row.rank}`), parts.filter(Boolean).map((part) => ` · ${part}`), " · ", words];
}

/** One stop for the tab key, and arrows within. */
function moveByArrows(event) {
  const cells = [...event.currentTarget.querySelectorAll(".cell")];
  const next = cells[cells.indexOf(event.target) + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}

export function rankGrid(answer, attempt) {
  if (answer.omitted) return card("Ranks", omitted("ranks and communicators", "logsearch ranks"));
  if (answer.total < 2) return null;
  const struck = new Set(attempt.outcome === "failed" ? attempt.ranks : []);
  const first = attempt.outcome === "failed" && !attempt.suspects.length ? attempt.rank : null;
  const kindOf = (row) => (row.suspect ? "suspect" : row.rank === first ? "first" : struck.has(row.rank) ? "struck" : null);
  const standsOut = (row) => row.suspect || row.rank === first;
  const blamed = (row) => row.machine && attempt.blamed_hosts.includes(row.machine);
  // A rank's error may have no label, where only its launcher tells whose it is.
  const { file, version, line, message: text } = attempt;
  const withCause = (row) => (!row.line && attempt.outcome === "failed" && row.rank === attempt.rank ? { ...row, file, version, line, text } : row);
  const rows = answer.rows.map(withCause).sort((a, b) => a.rank - b.rank);
  const opening = rows.find(standsOut) ?? rows.find(blamed) ?? rows[0];
  const readout = h("p.readout.foot", standing(opening));

  function cell(row) {
    const tell = () => fill(readout, standing(row));
    const label = [`Rank ${row.rank}`, KINDS[kindOf(row)]].filter(Boolean).join(", ");
    const attributes = { href: logAddress(row), tabindex: row === opening ? 0 : -1, "aria-label": label };
    return h("a.cell", { ...attributes, class: kindOf(row), onmouseenter: tell, onfocus: tell }, row.rank);
  }

  const hosts = [...Map.groupBy(rows, (row) => row.host)];
  // Among many hosts, the one to blame would be out of sight.
  if (hosts.length > 16) hosts.sort(([, a], [, b]) => b.some(blamed) - a.some(blamed) || b.some(standsOut) - a.some(standsOut));
  const grid = hosts.map(([host, own]) =>
    h("div.host", { class: own.some(blamed) && "blamed" }, h("span.clipped", host ?? "host unknown"), h("div", own.map(cell))),
  );
  const legend = Object.entries(KINDS)
    .filter(([kind]) => rows.some((row) => kindOf(row) === kind))
    .map(([kind, text]) => h("span.dim", h("span.swatch", { class: kind }), text));
  const style = { "--digits": String(rows.at(-1).rank).length };
  const content = [h("div.hosts", { onkeydown: moveByArrows, style }, grid), readout, cutShort(answer, "logsearch ranks")];
  return card("Ranks", content, legend, h("span.dim", plural(answer.total, "rank")));
}
