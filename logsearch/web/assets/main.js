// Starts the page: shows the view that the address names, and keeps it up with the index.
import { current, onMove, rememberScroll } from "./lib/address.js";
import { h } from "./lib/dom.js";
import { listenToKeys } from "./lib/keys.js";
import { afterClick, watchMouse } from "./lib/mouse.js";
import { abandonAll, source, start } from "./lib/source.js";
import { header } from "./parts/header.js";
import { empty, retryAll } from "./parts/states.js";
import { chainView } from "./views/chain.js";
import { chainsView } from "./views/chains.js";
import { compareView } from "./views/compare.js";
import { hostView } from "./views/host.js";
import { hostsView } from "./views/hosts.js";
import { logView } from "./views/log.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { searchView } from "./views/search.js";

// A view is `{ root, update(params, entered) }`, and may have `scrolled()`. `entered` is whether another was shown before.
// It is made anew when one of the parameters named here changes.
const VIEWS = new Map([
  ["runs", [runsView, []]],
  ["run", [runView, ["run"]]],
  ["compare", [compareView, ["run"]]],
  ["hosts", [hostsView, []]],
  ["host", [hostView, ["host"]]],
  ["chains", [chainsView, []]],
  ["chain", [chainView, ["chain"]]],
  ["search", [searchView, []]],
  ["log", [logView, ["run", "file"]]],
]);
const KEPT = 6; // views, so that going back is instant
const SCROLLING = ".boxed, .hosts, .scrolls, .message";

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

/** An element that leaves the page forgets how far it was scrolled. */
function enter(view) {
  if (shown) shown.boxes = [...main.querySelectorAll(SCROLLING)].map((box) => [box, box.scrollLeft, box.scrollTop]);
  abandonAll();
  main.replaceChildren(view.root);
  for (const [box, left, top] of view.boxes ?? []) box.scrollTo(left, top);
  main.focus({ preventScroll: true });
  scrollTo(0, history.state?.scroll ?? 0);
  shown = view;
}

/** If `back`, the server answers again. */
function show(top, back = false) {
  const { name, params } = current();
  const view = viewFor(name, params);
  const entered = view !== shown;
  if (entered) enter(view);
  const subject = params.get("q") ?? params.get("file")?.split("/").pop() ?? params.get("run") ?? params.get(name) ?? name;
  document.title = `${subject} · logsearch`;
  top.update(name);
  view.update(params, entered);
  if (entered || back) retryAll();
}

start().then(() => {
  const top = header();
  document.body.append(top.root, main);
  listenToKeys();
  watchMouse();
  rememberScroll();
  addEventListener("scroll", () => shown.scrolled?.());
  onMove(() => show(top));
  source.watch((back) => afterClick(() => show(top, back)));
  show(top);
});
