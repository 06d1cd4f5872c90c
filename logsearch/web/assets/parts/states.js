// What stands in for content: while it loads, when there is none, and when it failed.
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

export function loading(text) {
  return h("div.state.loading", { role: "status" }, text);
}

export function empty(text, hint = null) {
  return h("div.state", h("p", text), hint && h("p.dim", hint));
}

/** Has every part of the view that failed ask again, since one cause mostly strikes several. */
export function retryAll() {
  for (const each of document.querySelectorAll(".failure")) if (each.isConnected) each.dispatchEvent(new Event("retry"));
}

export function failure(message, onretry) {
  return h("div.state.failure", { role: "alert", onretry }, h("p", message), h("button", { onclick: retryAll }, "Try again"));
}

/** Stands for what a report holds only of a run's last attempts. */
export function omitted(what, command) {
  return empty(`This report leaves out this attempt's ${what}.`, `See \`${command}\`.`);
}

/** Says so if an answer has only its first rows. */
export function cutShort({ rows, total }, command) {
  return total > rows.length && h("p.foot", `${count(rows.length)} of ${count(total)}. \`${command}\` gives all.`);
}
