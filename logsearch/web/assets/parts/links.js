// Links to runs and to lines. A report holds no logs, so there a place is only named.
import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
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
  return place.file && h(href ? "a.place" : "span.place", { href, title: `${place.file}:${place.line}` }, text);
}
