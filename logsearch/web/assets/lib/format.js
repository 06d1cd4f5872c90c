// Numbers, times and lists as people read them. Times are in the reader's zone.

export function count(number) {
  return number.toLocaleString("en-US");
}

export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function value(given) {
  if (given === null || given === undefined) return "";
  if (typeof given !== "number") return typeof given === "string" ? given : JSON.stringify(given);
  if (Number.isInteger(given) && Math.abs(given) < 1e15) return String(given);
  const rounded = Number(given.toPrecision(6));
  return Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e15 ? rounded.toExponential() : String(rounded);
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${" kMGT"[power]}B` : `${bytes} B`;
}

export function duration(seconds) {
  if (typeof seconds !== "number") return "";
  if (seconds < 90) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  const minutes = Math.round(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 90) return `${minutes} min`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${count(Math.floor(hours / 24))} d ${hours % 24} h`;
}

/** The reader's zone, as the server takes it. */
export function zone() {
  return { zone: Intl.DateTimeFormat().resolvedOptions().timeZone, offset: -new Date().getTimezoneOffset() };
}

/** Of an ISO 8601 text with a zone, or of milliseconds since 1970. */
export function time(moment, seconds = false) {
  if (!moment && moment !== 0) return "";
  const date = new Date(moment);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, seconds ? 19 : 16).replace("T", " ");
}

/** A minute since 1970 as the reader's time with its offset, which no other zone or change of clocks can mistake. */
export function stamp(minute) {
  const east = -Math.round(new Date(minute * 60000).getTimezoneOffset());
  const offset = new Date(Math.abs(east) * 60000).toISOString().slice(11, 16);
  return `${time(minute * 60000).replace(" ", "T")}${east < 0 ? "-" : "+"}${offset}`;
}

/** Such as `0-4,6`. */
export function ranges(numbers, most = 8) {
  const spans = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    if (spans.at(-1)?.[1] === number - 1) spans.at(-1)[1] = number;
    else spans.push([number, number]);
  }
  const shown = spans.slice(0, most).map(([low, high]) => (low === high ? low : `${low}-${high}`));
  return shown.join(",") + (spans.length > most ? `,… (${count(numbers.length)} in all)` : "");
}

export function ranks(numbers) {
  return `${numbers.length === 1 ? "rank" : "ranks"} ${ranges(numbers)}`;
}

export function listed(names, most = 4) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${count(names.length - most)} more` : "");
}

export function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
