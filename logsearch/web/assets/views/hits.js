// A search's hits, loaded as the page scrolls, and the command that finds the same.
import { change, current } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { ask } from "../lib/source.js";
import { logAddress, runAndFile, versionLabel } from "../parts/links.js";
import { recordParts } from "../parts/records.js";
import { empty, failure, loading } from "../parts/states.js";

const AHEAD = 1200; // pixels below the screen that are kept filled

function hitRow(hit) {
  return h(
    "a.record",
    { href: logAddress(hit), class: hit.level, "data-row": true, draggable: "false" },
    h("span.line", hit.line),
    recordParts(hit),
  );
}

/** Why nothing was found, with a button for the search that may do better. */
function hint({ text, retry }) {
  const [typed, query, manner] = retry ?? [];
  function onclick() {
    const retyped = (name) => current().params.getAll(name).map((each) => (each === typed ? query : each));
    change({ q: retyped("q"), or: retyped("or"), ...(manner && { [manner]: true }) });
  }
  const way = { operators: " with Operators", regex: " as Regex" }[manner];
  return h("p.reason", text, retry && [" ", h("button.link", { onclick }, h("span.mono", query), way)]);
}

function commandLine(command) {
  const code = h("code", { title: command }, command);
  async function onclick({ target }) {
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
    fill(target, copied ? "Copied" : "Selected");
  }
  return [code, h("button.plain", { onclick }, "Copy")];
}

export function hits() {
  const [command, list, end] = [h("div.head.command"), h("div.records"), h("div")];
  const root = h("section.card", { "aria-label": "Hits" }, command, list, end);
  let search; // `values`, how many hits are `loaded`, the `last` of them, whether there are `more`, and a `controller`

  function add(answer) {
    // Each page starts with the last hit of the one before, which shows if a commit has moved it.
    const overlap = search.last && answer.rows.shift();
    if (search.last && ["file", "version", "line", "record"].some((name) => overlap?.[name] !== search.last[name])) {
      return fill(end, empty("The index has changed.", "Search again to see more."));
    }
    if (!search.last) fill(command, commandLine(answer.command));
    for (const hit of answer.rows) {
      if (hit.file !== search.last?.file || hit.version !== search.last.version) {
        list.append(h("div.group", runAndFile(hit.run, hit.file), versionLabel(hit)));
      }
      list.append(hitRow(hit));
      search.last = hit;
    }
    search.loaded += answer.rows.length;
    search.more = answer.more && search.loaded < answer.most;
    const none = h("div.state", h("p", "No record matches."), answer.hints.map(hint));
    const capped = answer.more && !search.more && empty(`These are the first ${count(search.loaded)}.`, "Narrow the search, or run the command.");
    fill(end, answer.notes.map((note) => h("p.notice", note)), search.loaded ? capped : none);
  }

  async function load() {
    const own = search;
    if (!own?.more || !root.isConnected || (own.controller && !own.controller.signal.aborted)) return;
    if (own.loaded && end.getBoundingClientRect().top > innerHeight + AHEAD) return;
    const controller = (own.controller = new AbortController());
    fill(end, loading("Searching…"));
    try {
      const answer = await ask("hits", { ...own.values, start: Math.max(own.loaded - 1, 0) }, controller);
      [own.controller, own.more] = [null, false];
      add(answer);
      load();
    } catch (error) {
      if (!controller.signal.aborted) fill(end, failure(error.message, () => (controller.abort(), load())));
    }
  }

  function stop() {
    search?.controller?.abort();
    search = null;
  }

  function show(values, commit) {
    const key = JSON.stringify([values, commit]);
    if (key !== search?.key) {
      stop();
      search = { key, values, loaded: 0, more: true };
      for (const part of [command, list]) fill(part);
    }
    load();
  }

  new IntersectionObserver(load, { rootMargin: `${AHEAD}px` }).observe(end);
  return { root, show, stop };
}
