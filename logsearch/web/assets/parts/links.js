// Links to runs, hosts, chains and lines. A report holds no logs, so there a place is only named.
import { link } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { count, fileName } from "../lib/format.js";
import { source } from "../lib/source.js";

/** Names mostly differ at their ends, so the folders are what gives way. */
export function shortened(name) {
  const last = fileName(name);
  return h("span.path", { title: name }, h("span.folders", name.slice(0, name.length - last.length)), h("span", h("bdi", last)));
}

export function runLink(run, attributes = {}) {
  if (!source.live && !source.has(run)) return shortened(run);
  return h("a.run", { href: link("run", { run }), ...attributes }, shortened(run));
}

export function attemptLink({ run, attempt }, attributes = {}) {
  const href = (source.live || source.has(run)) && link("run", { run, attempt });
  return h(href ? "a.run.attempt" : "span.attempt", { href, ...attributes }, shortened(run), attempt > 1 && h("span.dim", `attempt ${attempt}`));
}

/** `values` are further parameters of its view. */
export function hostLink(host, values = {}, attributes = {}) {
  return source.live || source.has(host, "hosts") ? h("a.place", { href: link("host", { host, ...values }), title: host, ...attributes }, host) : host;
}

/** The first few, and a button for the rest. */
export function hostLinks(hosts, few = 4) {
  const links = (some) => some.map((host, n) => [n > 0 && ", ", hostLink(host)]);
  if (hosts.length <= few) return hosts.length > 0 && links(hosts);
  const more = h("button.link", { onclick: () => fill(root, links(hosts)) }, `${count(hosts.length - few)} more`);
  const root = h("span.host-list", links(hosts.slice(0, few)), " and ", more);
  return root;
}

export function chainLink(chain, attributes = {}) {
  return source.live || source.has(chain, "chains") ? h("a.run.place", { href: link("chain", { chain }), ...attributes }, shortened(chain)) : shortened(chain);
}

/** A run of one file is mostly named after it, and then needs no more said. */
export function runAndFile(run, file) {
  const name = fileName(file);
  const said = [name, name.replace(/\.log$|\.out$/, "")].includes(fileName(run));
  return [runLink(run), !said && h("span.dim.file", { title: file }, name)];
}

/** Of a file that was overwritten, `version` or else `attempt` says which text is meant. */
export function logAddress({ run, file, version, attempt, line, record, match }) {
  return source.live && file ? link("log", { run, file, version, attempt, line, record, match: match?.join(".") }) : null;
}

/** Tells the versions of a file apart, if it has several. */
export function versionLabel({ version, versions }) {
  return versions > 1 && h("span.version", `version ${version} of ${count(versions)}`);
}

export function placeLink(place, text = `${fileName(place.file ?? "")}:${place.line}`) {
  const href = logAddress(place);
  return place.file && h(href ? "a.place" : "span.place", { href, title: `${place.file}:${place.line}` }, h("bdi", text));
}
