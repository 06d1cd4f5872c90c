// The view of one log. Only a window of its records is on the page, which moves as the page scrolls.
import { changed, link } from "../lib/address.js";
import { debounced, fill, h } from "../lib/dom.js";
import { count, plural, size } from "../lib/format.js";
import { ask, source } from "../lib/source.js";
import { field } from "../parts/controls.js";
import { runAndFile, shortened } from "../parts/links.js";
import { recordRow } from "../parts/records.js";
import { empty, failure, loading } from "../parts/states.js";

const STEP = 200; // records in one request
const MOST = 1500; // rows on the page
const AHEAD = 1500; // pixels beyond the screen that are kept filled
const LAST_LINE = 10 ** 15;

export function logView(first) {
  const [run, file, rank] = ["run", "file", "rank"].map((name) => first.get(name));
  const marked = Number(first.get("line")) || null;
  const [about, list] = [h("span.about", shortened(file ?? "")), h("div.records")];
  const ends = { above: h("div.end"), below: h("div.end") };
  const more = { above: false, below: false };
  let [controller, opened, commit] = [];

  const lineOf = (row) => Number(row.dataset.line);
  const rowOf = (record) => recordRow(record, marked, (line) => link("log", { run, file, rank, line }));
  const topRow = () => [...list.children].find((row) => row.getBoundingClientRect().top >= bar.getBoundingClientRect().bottom - 1);

  function describe(answer) {
    fill(about, runAndFile(answer.run, answer.file), h("span.dim", { title: answer.file }, `${plural(answer.lines, "line")}, ${size(answer.bytes)}`));
    list.style.setProperty("--digits", String(answer.lines).length);
    const cut = answer.left_out > 0 && `The first ${count(answer.left_out)} records of line ${answer.line} are left out.`;
    return [...answer.notes, cut].filter(Boolean).map((note) => h("p.notice", note));
  }

  /** Asks for records, unless a request is under way, and has `take` show them. */
  async function request(side, values, take) {
    if (controller && !controller.signal.aborted) return;
    const own = (controller = new AbortController());
    fill(ends[side], loading("Reading…"));
    try {
      const answer = await ask("log", { run, file, rank, ...values }, own);
      controller = null;
      fill(ends[side], describe(answer));
      take(answer);
      keepFilled();
    } catch (error) {
      if (!own.signal.aborted) fill(ends[side], failure(error.message, () => (own.abort(), request(side, values, take))));
    }
  }

  function open(line, centred) {
    request("below", { line, before: STEP / 2, after: STEP / 2 }, (answer) => {
      opened = true;
      Object.assign(more, { above: answer.above, below: answer.below });
      fill(list, answer.rows.map(rowOf));
      if (!answer.rows.length) fill(ends.below, empty(rank ? `No record of this file is from rank ${rank}.` : "This file is empty."));
      const row = [...list.children].find((each) => lineOf(each) >= answer.line) ?? list.lastChild;
      const room = centred ? innerHeight / 2.5 : bar.offsetHeight + document.querySelector("header").offsetHeight;
      if (row) scrollBy(0, row.getBoundingClientRect().top - room);
    });
  }

  /** Adds records at one side and drops some at the other, while those in sight stay where they are. */
  function extend(side) {
    const up = side === "above";
    const line = lineOf(up ? list.firstChild : list.lastChild);
    request(side, { line, before: up ? STEP : 0, after: up ? 0 : STEP }, (answer) => {
      // The line at the edge may have had only some of its records, so it comes again.
      const doubled = new Set(list.querySelectorAll(`[data-line="${line}"]`));
      const anchor = [...list.children].find((row) => !doubled.has(row) && row.getBoundingClientRect().bottom > 0);
      const top = anchor?.getBoundingClientRect().top;
      for (const row of doubled) row.remove();
      list[up ? "prepend" : "append"](...answer.rows.map(rowOf));
      more[side] = answer[side];
      while (list.children.length > MOST + answer.rows.length) {
        (up ? list.lastChild : list.firstChild).remove();
        more[up ? "below" : "above"] = true;
      }
      if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
    });
  }

  function keepFilled() {
    if (!list.isConnected || !list.firstChild) return;
    const { top, bottom } = list.getBoundingClientRect();
    if (more.below && bottom < innerHeight + AHEAD) extend("below");
    else if (more.above && top > -AHEAD) extend("above");
  }

  /** The address keeps the first line in sight, once the marked one has left it. */
  const notePosition = debounced(() => {
    const row = list.isConnected && topRow();
    if (!row) return;
    const mark = list.querySelector(".marked")?.getBoundingClientRect();
    const seen = mark && mark.bottom > 0 && mark.top < innerHeight;
    history.replaceState(history.state, "", changed({ top: !seen && lineOf(row) }));
  }, 250);

  const watcher = new IntersectionObserver(keepFilled, { rootMargin: `${AHEAD}px` });
  for (const end of Object.values(ends)) watcher.observe(end);

  function jump(line) {
    controller?.abort();
    open(line, false);
  }

  const controls = [
    field("line", { placeholder: "Line", "aria-label": "Go to line", inputmode: "numeric", size: 9 }, { also: { top: null } }),
    field("rank", { placeholder: "Ranks: 0,4-7", "aria-label": "Only these ranks", size: 11 }),
  ];
  const bar = h(
    "div.toolbar.sticks",
    about,
    controls.map(({ root }) => root),
    h("button", { onclick: () => jump(1) }, "Start"),
    h("button", { onclick: () => jump(LAST_LINE) }, "End"),
    h("a.button", { href: link("search", { run, file: file?.replace(/[*?[]/g, "[$&]") }) }, "Search this file"),
  );

  function update(params) {
    for (const control of controls) control.update(params);
    if (!opened || !list.firstChild) open(params.get("top") ?? params.get("line"), !params.has("top") && marked);
    else if (commit !== source.commit) more.below = true; // the file may have grown
    else if (params.has("line") && !params.has("top") && !history.state) open(marked, true);
    commit = source.commit;
    keepFilled();
  }

  return { root: h("div.log", bar, h("section.card", { "aria-label": "Log" }, ends.above, list, ends.below)), update, scrolled: notePosition };
}
