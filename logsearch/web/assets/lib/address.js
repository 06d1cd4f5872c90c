// The page's whole state is in the address: `#/VIEW?NAME=VALUE&...`.
import { debounced } from "./dom.js";
import { afterClick } from "./mouse.js";

const listeners = [];

export function current() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { name: name || "runs", params: new URLSearchParams(query) };
}

/** A query string. A list repeats its name, and empty values are left out. */
export function query(values, params = new URLSearchParams()) {
  for (const [name, given] of Object.entries(values)) {
    params.delete(name);
    for (const each of [given].flat()) {
      if (each || each === 0) params.append(name, each === true ? 1 : each);
    }
  }
  return params.toString().replaceAll("%2F", "/");
}

/** Some of the parameters, as `query` takes them. */
export function picked(params, names) {
  return Object.fromEntries(names.map((name) => [name, params.getAll(name)]));
}

export function link(name, values = {}, params = undefined) {
  return `#/${name}?${query(values, params)}`.replace(/\?$/, "");
}

/** The present address with some values changed. */
export function changed(values) {
  const { name, params } = current();
  return link(name, values, params);
}

/**
 * The attributes of a link between two views that each find the other as it was left. The address carries the state
 * of the view that it leads to as the parameter `theirs`, and will carry that of this one as `ours`.
 * `values` gives those to set there.
 */
export function returnLink(name, theirs, ours, values) {
  function href() {
    const { params } = current();
    return link(name, { ...values(), [ours]: query({ [theirs]: null }, new URLSearchParams(params)) }, new URLSearchParams(params.get(theirs) ?? ""));
  }
  const refresh = ({ currentTarget }) => (currentTarget.href = href());
  return { href: href(), onclick: refresh, onmouseenter: refresh, onfocus: refresh };
}

/** With `replace`, the back button skips the step. */
export function go(address, replace = false) {
  if (replace) history.replaceState(history.state, "", address);
  else if (address !== location.hash) history.pushState(null, "", address);
  for (const listener of listeners) afterClick(listener);
}

export function change(values, replace = false) {
  go(changed(values), replace);
}

export function onMove(listener) {
  listeners.push(listener);
  addEventListener("hashchange", listener);
}

/** The browser would restore the position before the view is back. */
export function rememberScroll() {
  const remember = () => history.replaceState({ scroll: scrollY }, "");
  history.scrollRestoration = "manual";
  addEventListener("scroll", debounced(remember, 200));
  addEventListener("click", remember, true);
}
