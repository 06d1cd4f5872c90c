// Starts the page: shows the view that the address names, and keeps it up with the index.
import { current, onMove, rememberScroll } from "./lib/address.js";
import { h } from "./lib/dom.js";
import { listenToKeys } from "./lib/keys.js";
import { abandonAll, source, start } from "./lib/source.js";
import { header } from "./parts/header.js";
import { empty } from "./parts/states.js";
import { compareView } from "./views/compare.js";
import { logView } from "./views/log.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { searchView } from "./views/search.js";

// A view is `{ root, update(params) }`, and may have `scrolled()`.
// It is made anew when one of the parameters named here changes.
const VIEWS = new Map([
  ["runs", [runsView, []]],
  ["run", [runView, ["run"]]],
  ["compare", [compareView, ["run"]]],
  ["search", [searchView, []]],
  ["log", [logView, ["run", "file", "line", "rank"]]],
]);
const KEPT = 6; // views, so that going back is instant

const main = h("main", { tabindex: -1 });
const kept = new Map();
let shown;

function viewFor(name, params) {
  if (!VIEWS.has(name) || (!source.live && (name === "search" || name === "log"))) {
    return { root: empty("There is no such page.", h("a", { href: "#/runs" }, "Show the runs")), update() {} };
  }
  const [make, identity] = VIEWS.get(name);
  const key = JSON.stringify([name, identity.map((each) => params.getAll(each))]);
  const view = kept.get(key) ?? make(params);
  kept.delete(key);
  kept.set(key, view);
  if (kept.size > KEPT) kept.delete(kept.keys().next().value);
  return view;
}

function show(top) {
  const { name, params } = current();
  const view = viewFor(name, params);
  if (view !== shown) {
    abandonAll();
    main.replaceChildren(view.root);
    main.focus({ preventScroll: true });
    scrollTo(0, history.state?.scroll ?? 0);
    shown = view;
  }
  const subject = params.get("q") ?? params.get("file")?.split("/").pop() ?? params.get("run") ?? name;
  document.title = `${subject} · logsearch`;
  top.update(name);
  view.update(params);
}

start().then(() => {
  const top = header();
  document.body.append(top.root, main);
  listenToKeys();
  rememberScroll();
  addEventListener("scroll", () => shown.scrolled?.());
  onMove(() => show(top));
  source.watch(() => show(top));
  show(top);
});
