// Answers from the data inside a report, in the shapes that the server gives.
import { h } from "./dom.js";
import { time } from "./format.js";

const PAGE = 100;

function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function all(given) {
  return [given ?? []].flat();
}

/** Rows that lack the value go last in either direction. */
function sorted(rows, name, reverse) {
  const valueOf = (row) => (Object.hasOwn(row, name) ? row[name] : row.cells[name]) ?? null;
  return rows.toSorted((first, second) => {
    const [a, b] = [valueOf(first), valueOf(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (a < b ? -1 : a > b ? 1 : 0) * (reverse ? -1 : 1);
  });
}

function runsPage(data, values) {
  const { outcome, cause, host, message, sort, reverse, page } = Object.fromEntries(
    Object.entries(values).map(([name, given]) => [name, all(given)[0]]),
  );
  const parts = all(values.run);
  const fits = ([own, hosts, pattern]) =>
    (!cause || own === cause) && (!host || hosts.includes(host)) && (!message || pattern === message);
  const passes = (row) =>
    (!parts.length || parts.some((part) => row.run.includes(part))) &&
    (!outcome || row.outcome === outcome) &&
    (!(cause || host || message) || row.failures?.some(fits));
  const rows = sorted(data.runs.rows.filter(passes), sort ?? "run", reverse);
  const start = Math.max(Math.min((Number.parseInt(page) || 1) - 1, Math.ceil(rows.length / PAGE) - 1), 0) * PAGE;
  return { rows: rows.slice(start, start + PAGE), total: rows.length, start };
}

/** A line with its smoothing, and only the points of the zoom and their neighbours. */
function lineWithin(line, smooth, low, high) {
  const kept = line.x.map((x, n) => (line.x[n + 1] ?? x) >= low && (line.x[n - 1] ?? x) <= high);
  const whole = { ...line, smoothed: line.smoothings[smooth] };
  for (const key of ["x", "y", "smoothed", "which_file", "lines", "attempts"]) whole[key] = whole[key]?.filter((_, n) => kept[n]);
  return whole;
}

function overlaid(curves, { name, smooth, axis, from, to }) {
  const axes = [...new Set(curves.map((curve) => curve.axis))].join(" or ");
  const [low, high] = axis === axes ? [Number(from), Number(to)] : [-Infinity, Infinity];
  const rows = curves.flatMap((curve) => curve.rows).map((line) => lineWithin(line, smooth, low, high));
  return { title: curves[0]?.title ?? name, axis: axes, rows };
}

export async function embedded() {
  const data = await unpacked("answers").json();
  const details = new Map(data.details);

  function detailsOf(run) {
    if (!details.has(run)) throw new Error(`This report has no details of ${run}. Make one with --run.`);
    return details.get(run);
  }

  async function ask(question, values) {
    if (question === "runs") return runsPage(data, values);
    if (question === "failures") return data.failures;
    const runs = all(values.run);
    const answers = runs.map((run) => detailsOf(run)[question]);
    const nothing = { rows: [], total: 0 };
    switch (question) {
      case "varying":
        return { rows: data.varying.rows.filter((row) => runs.includes(row.run)) };
      case "curve":
        return overlaid(answers.map((curves) => curves[values.name]).filter((curve) => curve?.rows), values);
      case "log":
        return answers[0][`${values.file}:${values.line}`] ?? nothing;
      case "ranks":
      case "communicators":
        return answers[0][values.attempt] ?? nothing;
      default:
        return { rows: answers.flatMap(({ rows }) => rows), total: answers.reduce((sum, { total }) => sum + total, 0) };
    }
  }

  const { run, since, until, failed } = data.chosen;
  const chosen = [...run, failed && "failed", since && `since ${since}`, until && `until ${until}`];
  return {
    live: false,
    name: [`Report of ${time(data.made)} UTC`, ...chosen.filter(Boolean)].join(" · "),
    columns: data.columns,
    unlisted: data.runs.total - data.runs.rows.length,
    has: (name) => details.has(name),
    ask,
    async library() {
      const script = h("script");
      script.textContent = await unpacked("library").text();
      document.head.append(script);
    },
    watch() {},
  };
}
