// The keyboard. An element with `data-row` is a stop for j and k.
import { go, link } from "./address.js";
import { h } from "./dom.js";
import { source } from "./source.js";
import { switchTheme } from "./theme.js";

function step(direction) {
  const rows = [...document.querySelectorAll("main [data-row]")].filter((row) => row.offsetParent);
  const place = rows.findIndex((row) => (row.closest("tr") ?? row).contains(document.activeElement));
  const inSight = () => rows.find((row) => row.getBoundingClientRect().top > 90);
  (place < 0 ? inSight() : rows[place + direction])?.focus();
}

function press(selector, within = document) {
  within?.querySelector(selector)?.click();
}

const KEYS = new Map([
  ["/", ["Go to the view's first field", () => document.querySelector("main input:not([type=checkbox])")?.focus()]],
  ["j", ["Next row; Enter opens it", () => step(1)]],
  ["k", ["Previous row", () => step(-1)]],
  ["x", ["Tick the run", () => press("[type=checkbox]", document.activeElement.closest("tr"))]],
  ["c", ["Compare the ticked runs", () => press("main .compare")]],
  ["r", ["Runs", () => go(link("runs"))]],
  ["h", ["Hosts", () => go(link("hosts"))]],
  ["g", ["Chains and their goodput", () => go(link("chains"))]],
  ["s", ["Search", () => source.live && go(link("search"))]],
  ["t", ["Light or dark", switchTheme]],
  ["?", ["These keys", () => showKeys()]],
]);

export function showKeys() {
  const rows = [...KEYS].map(([key, [meaning]]) => [key, meaning]);
  rows.push(["← →", "In a chart or among ranks: move; Enter opens the line"], ["+ −", "In a chart: zoom"]);
  const dialog = h(
    "dialog",
    { onclose: () => dialog.remove(), onclick: () => dialog.close(), "aria-label": "Keys" },
    h("h2", "Keys"),
    h("dl", rows.map(([key, meaning]) => [h("dt", h("kbd", key)), h("dd", meaning)])),
  );
  document.body.append(dialog);
  dialog.showModal();
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const typing = event.target.matches("input:not([type=checkbox]), select");
    if (typing ? event.key !== "Escape" : !KEYS.has(event.key)) return;
    event.preventDefault();
    if (typing) event.target.blur();
    else KEYS.get(event.key)[1]();
  });
}
