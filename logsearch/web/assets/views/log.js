// The view of one log. Only a window of its records is on the page, which moves as the page scrolls.
import { change, changed, current, link, picked } from "../lib/address.js";
import { debounced, fill, h } from "../lib/dom.js";
import { count, plural, size } from "../lib/format.js";
import { ask, source } from "../lib/source.js";
import { field } from "../parts/controls.js";
import { runAndFile, shortened } from "../parts/links.js";
import { recordRow, spanOf } from "../parts/records.js";
import { empty, failure, loading } from "../parts/states.js";

const STEP = 200; // rows in one request
const MOST = 1500; // rows on the page
const AHEAD = 1500; // pixels beyond the screen that are kept filled
const LAST_LINE = 10 ** 15;
const PLACE = ["version", "attempt", "rank", "line", "record", "match", "top"]; // the parameters that say what is shown
const UNMARKED = { record: null, match: null, top: null };

/** The sign of one position less another. Each is a line and a record of it. */
function compared([line, record], [otherLine, otherRecord]) {
  return line - otherLine || record - otherRecord;
}

function versionChoice({ version, versions }) {
  const onchange = ({ target }) => change({ version: target.value, line: null, ...UNMARKED });
  const option = (_, n) => h("option", { value: n + 1, selected: n + 1 === version }, `Version ${n + 1} of ${count(versions)}`);
  return versions > 1 && h("select", { onchange, "aria-label": "Version" }, Array.from({ length: versions }, option));
}

function versionNote({ version, versions, edited }, guessed) {
  if (edited) return "This version was edited later. Only the lines that later versions lack are shown.";
  if (guessed) return `The link does not say which of this file's ${count(versions)} versions it means. This is version ${version}.`;
  return version < versions && "This file has been overwritten. This is its text from before.";
}

export function logView(first) {
  const [run, file] = ["run", "file"].map((name) => first.get(name));
  const [about, versions, notes] = [h("span.about", shortened(file ?? "")), h("span"), h("div.notes")];
  const list = h("div.records");
  const ends = { above: h("div.end"), below: h("div.end") };
  const more = { above: false, below: false };
  let log; // names the version and the ranks that are on the page
  let [mark, remarks, described] = [{}, {}];
  let [controller, showing, commit] = [];

  const placeKey = () => JSON.stringify(picked(current().params, PLACE));
  const barBottom = () => bar.getBoundingClientRect().bottom;

  function marks(row) {
    if (mark.record === null) return row.line === mark.line;
    const position = [mark.line, mark.record];
    return compared(row.first, position) <= 0 && compared(position, [row.line, row.record]) <= 0;
  }

  function rowOf(row) {
    const address = ({ line, record }) => link("log", { ...log, line, record: record || null });
    return recordRow(row, { log, marks, address });
  }

  /** Changes the address to say what is on the page already. */
  function note(values) {
    history.replaceState(history.state, "", changed(values));
    showing = placeKey();
  }

  function describe(answer) {
    fill(about, runAndFile(answer.run, answer.file), h("span.dim", { title: answer.file }, `${plural(answer.lines, "line")}, ${size(answer.bytes)}`));
    list.style.setProperty("--digits", String(answer.lines).length);
    if (described !== (described = `${answer.version} ${answer.versions}`)) fill(versions, versionChoice(answer));
    const beyond = mark.line > answer.lines && `There is no line ${count(mark.line)}. This is the end.`;
    for (const text of answer.notes) remarks[text] = true;
    const texts = [versionNote(answer, mark.guessed), beyond, ...Object.keys(remarks)];
    fill(notes, texts.filter(Boolean).map((text) => h("p.notice", text)));
  }

  /** Asks for records, unless a request is under way or has failed, and has `take` show them. */
  async function request(side, values, take) {
    if (controller && !controller.signal.aborted) return;
    const own = (controller = new AbortController());
    for (const end of Object.values(ends)) fill(end, end === ends[side] && loading("Reading…"));
    try {
      const answer = await ask("log", { ...log, ...values }, own);
      controller = null;
      fill(ends[side]);
      take(answer);
      keepFilled();
    } catch (error) {
      if (!own.signal.aborted) fill(ends[side], failure(error.message, () => (own.abort(), request(side, values, take))));
    }
  }

  /** Shows the records from a position on, or with none those around the marked one. */
  function open(top) {
    controller?.abort();
    const from = top && `${top}.0`.split(".", 2).join(".");
    const span = from ? { from, to: from } : mark.asked;
    const position = from ? from.split(".").map(Number) : [mark.line, mark.record ?? 0];
    fill(list);
    request("below", { ...span, before: STEP / 2, after: STEP / 2 }, (answer) => {
      // From here on the version is fixed, so that no later one's records can join these.
      log = { ...log, version: answer.version, attempt: null };
      mark.guessed ||= answer.guessed;
      note({ version: answer.version, attempt: null });
      describe(answer);
      Object.assign(more, { above: answer.above, below: answer.below });
      fill(list, answer.rows.map(rowOf));
      if (!answer.rows.length) fill(ends.below, empty(log.rank ? `No record of this file is from rank ${log.rank}.` : "This file is empty."));
      const row = [...list.children].find(({ row }) => compared([row.line, row.record], position) >= 0) ?? list.lastChild;
      const room = from || !mark.line ? bar.offsetHeight + document.querySelector("header").offsetHeight : innerHeight / 2.5;
      if (row) scrollBy(0, (row.querySelector("mark") ?? row).getBoundingClientRect().top - room);
      notePositionSoon();
    });
  }

  /** Adds rows at one side and drops some at the other, while those in sight stay where they are. */
  function extend(side, span, replaced = null) {
    const up = side === "above";
    request(side, { before: up ? STEP : 0, after: up ? 0 : STEP, ...span }, (answer) => {
      const anchor = [...list.children].find((row) => row !== replaced && row.getBoundingClientRect().bottom > 0);
      const top = anchor?.getBoundingClientRect().top;
      describe(answer);
      if (replaced && !replaced.isConnected) return; // it has been opened meanwhile
      replaced?.remove();
      list[up ? "prepend" : "append"](...answer.rows.map(rowOf));
      more[side] = answer[side];
      if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
      trim(up ? "below" : "above");
    });
  }

  function trim(side) {
    const rows = [...list.children];
    const isFar = (box) => (side === "above" ? box.bottom < -AHEAD : box.top > innerHeight + AHEAD);
    const surplus = Math.max(rows.length - MOST, 0);
    const spare = (side === "above" ? rows : rows.toReversed()).slice(0, surplus).filter((row) => isFar(row.getBoundingClientRect()));
    if (!spare.length) return;
    const anchor = side === "above" ? rows.at(-1) : rows[0];
    const { top } = anchor.getBoundingClientRect();
    for (const row of spare) row.remove();
    scrollBy(0, anchor.getBoundingClientRect().top - top);
    more[side] = true;
  }

  function keepFilled() {
    if (!list.isConnected || !list.firstChild || (controller && !controller.signal.aborted)) return;
    const { top, bottom } = list.getBoundingClientRect();
    const [start, end] = [spanOf(list.firstChild.row).from, spanOf(list.lastChild.row).to];
    if (commit !== source.commit) {
      // The file may have grown, and its last row with it.
      commit = source.commit;
      const { row } = list.lastChild;
      const again = { ...spanOf(row), match: row.match?.join("."), whole: row.whole };
      extend("below", more.below ? { from: end, to: end, after: 0 } : again, more.below ? null : list.lastChild);
    } else if (more.below && bottom < innerHeight + AHEAD) {
      extend("below", { from: end, to: end });
    } else if (more.above && top > -AHEAD) {
      extend("above", { from: start, to: start });
    }
  }

  /** The address keeps the first row in sight, once the marked one has left it. */
  function notePosition() {
    const row = list.isConnected && showing === placeKey() && [...list.children].find((each) => each.getBoundingClientRect().top >= barBottom() - 1);
    if (!row) return;
    const box = list.querySelector(".marked")?.getBoundingClientRect();
    const seen = box && box.bottom > barBottom() && box.top < innerHeight;
    note({ top: !seen && row.row.first.join(".").replace(/\.0$/, "") });
  }

  const notePositionSoon = debounced(notePosition, 250);
  const controls = [
    field("line", { placeholder: "Line", "aria-label": "Go to line", inputmode: "numeric", size: 9 }, { also: UNMARKED }),
    field("rank", { placeholder: "Ranks: 0,4-7", "aria-label": "Only these ranks", size: 11, oninput: notePosition }),
  ];
  const bar = h(
    "div.sticks",
    h(
      "div.toolbar",
      about,
      versions,
      controls.map(({ root }) => root),
      h("button", { onclick: () => open(1) }, "Start"),
      h("button", { onclick: () => open(LAST_LINE) }, "End"),
      h("a.button", { href: link("search", { run, file: file?.replace(/[*?[]/g, "[$&]") }) }, "Search this file"),
    ),
    notes,
  );

  /** `entered` is whether another view was shown before. */
  function update(params, entered) {
    for (const control of controls) control.update(params);
    const followedLink = entered && !history.state;
    const stale = !list.firstChild && (commit !== source.commit || controller?.signal.aborted);
    if (showing === placeKey() && !followedLink && !stale) return keepFilled();
    const [version, attempt, rank, line, record, match, top] = PLACE.map((name) => params.get(name));
    [showing, commit, remarks, described] = [placeKey(), source.commit, {}, null];
    log = { run, file, version, attempt, rank };
    mark = { line: Number(line), record: record && Number(record), asked: { line, record, match } };
    open(top);
  }

  function scrolled() {
    keepFilled();
    notePositionSoon();
  }

  return { root: h("div.log", bar, h("section.card", { "aria-label": "Log" }, ends.above, list, ends.below)), update, scrolled };
}
