// What stands in for content: while it loads, when there is none, and when it failed.
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

export function loading(text) {
  return h("div.state.loading", { role: "status" }, text);
}

export function empty(text, hint = null) {
  return h("div.state", h("p", text), hint && h("p.dim", hint));
}

export function failure(message, retry) {
  return h("div.state.failure", { role: "alert" }, h("p", message), h("button", { onclick: retry }, "Try again"));
}

/** Says so if an answer has only its first rows. */
export function cutShort({ rows, total }, command) {
  return total > rows.length && h("p.foot", `${count(rows.length)} of ${count(total)}. \`${command}\` gives all.`);
}
