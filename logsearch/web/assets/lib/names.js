// Tells long names and values apart where there is little room.

const LEAD = 8; // characters of a value that are shown before the first that differs

function sharedLength(lists) {
  const differs = lists[0].findIndex((item, n) => lists.some((list) => list[n] !== item));
  return differs < 0 ? lists[0].length : differs;
}

/** Each of some runs' names, less the folders at its start and at its end that all have. */
export function distinctNames(names) {
  const paths = names.map((name) => name.split("/"));
  const spare = Math.min(...paths.map((parts) => parts.length)) - 1;
  const start = Math.min(sharedLength(paths), spare);
  const end = Math.min(sharedLength(paths.map((parts) => parts.toReversed())), spare - start);
  return paths.map((parts) => parts.slice(start, parts.length - end).join("/"));
}

/** The folders with which all of some paths start, with the last slash. */
export function sharedFolders(paths) {
  const folders = paths.map((path) => path.split("/").slice(0, -1).map((name) => `${name}/`));
  return paths.length ? folders[0].slice(0, sharedLength(folders)).join("") : "";
}

/** One of some values, less most of the start that all have. */
export function distinctValue(text, texts) {
  const shared = new Set(texts).size > 1 ? sharedLength(texts.map((each) => each.split(""))) : 0;
  return shared > 2 * LEAD ? `…${text.slice(shared - LEAD)}` : text;
}
