// The bar at the top of every view.
import { fill, h } from "../lib/dom.js";
import { zone } from "../lib/format.js";
import { showKeys } from "../lib/keys.js";
import { source } from "../lib/source.js";
import { switchTheme } from "../lib/theme.js";

export function header() {
  const tabs = [
    [h("a", { href: "#/runs" }, "Runs"), ["runs", "run", "compare"]],
    [h("a", { href: "#/hosts" }, "Hosts"), ["hosts", "host"]],
    [h("a", { href: "#/chains" }, "Chains"), ["chains", "chain"]],
    ...(source.live ? [[h("a", { href: "#/search" }, "Search"), ["search"]]] : []),
  ];
  const status = h("span.index", { role: "status" });
  const root = h(
    "header",
    h("a.brand", { href: "#/runs" }, "logsearch"),
    h("nav", tabs.map(([tab]) => tab)),
    status,
    h("span.dim.zone", { title: "Times are shown and typed in this zone" }, zone().zone),
    h("button.plain", { onclick: switchTheme, title: "Light or dark (t)" }, "Theme"),
    h("button.plain", { onclick: showKeys, title: "Keys (?)" }, "Keys"),
  );
  function update(view) {
    for (const [tab, views] of tabs) tab.ariaCurrent = views.includes(view) ? "page" : null;
    fill(status, source.trouble ?? source.name).classList.toggle("bad", Boolean(source.trouble));
  }
  return { root, update };
}
