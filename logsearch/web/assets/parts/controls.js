// Controls that each stand for one parameter of the address. `update(params)` makes one show its value.
import { change } from "../lib/address.js";
import { debounced, h } from "../lib/dom.js";

const TYPING_PAUSE = 250; // milliseconds
const PERIODS = [["", "Any time"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];

/** Takes effect on Enter or on leaving it, or if `live` while typing. `also` are values to set with it. */
export function field(name, attributes, { live = false, also = {} } = {}) {
  const root = h("input", { name, spellcheck: "false", autocomplete: "off", ...attributes });
  let shown = "";
  function apply() {
    if (!root.isConnected || root.value === shown) return;
    const refining = live && shown !== "";
    shown = root.value;
    change({ [name]: shown, ...also }, refining);
  }
  root.addEventListener("change", apply);
  if (live) root.addEventListener("input", debounced(apply, TYPING_PAUSE));
  function update(params) {
    const value = params.get(name) ?? "";
    if (value !== shown) root.value = shown = value;
  }
  return { root, update };
}

/** `options` are pairs of a value and its text. A value that a link brings is added to them. */
export function choice(name, label, options, also = {}) {
  const onchange = () => change({ [name]: root.value, ...also });
  const option = ([value, text]) => h("option", { value }, text);
  const root = h("select", { name, "aria-label": label, title: label, onchange }, options.map(option));
  function update(params) {
    const value = params.get(name) ?? "";
    if (![...root.options].some((each) => each.value === value)) root.append(option([value, value]));
    root.value = value;
  }
  return { root, update };
}

/** Chooses `since`. */
export function period(also) {
  return choice("since", "When it ended", PERIODS, also);
}

export function toggle(name, text, title, also = {}) {
  const onclick = () => change({ [name]: root.ariaPressed !== "true", ...also });
  const root = h("button", { type: "button", name, title, onclick }, text);
  return { root, update: (params) => (root.ariaPressed = String(params.has(name))) };
}

/** A value in force, which a click removes. */
export function chip(text, without) {
  return h("button.chip", { type: "button", title: "Remove", onclick: () => change(without) }, h("span.clipped", text), h("span.dim", "×"));
}

/** As `picker`, where only the names offered will do. */
export function menu(label, names, onpick) {
  function onchange() {
    onpick(root.value);
    root.value = "";
  }
  const root = h("select.picker", { "aria-label": label, onchange }, h("option", { value: "" }, label), names.map((value) => h("option", { value }, value)));
  return { root };
}

/** A field that offers names, and hands over the one chosen. */
export function picker(label, onpick) {
  const names = h("datalist", { id: `names-${Math.random().toString(36).slice(2)}` });
  function onchange() {
    if (input.value.trim()) onpick(input.value.trim());
    input.value = "";
  }
  const input = h("input.picker", { list: names.id, placeholder: label, "aria-label": label, onchange });
  const offer = (pairs) => names.replaceChildren(...pairs.map(([value, kind]) => h("option", { value }, kind)));
  return { root: [input, names], input, offer };
}
