// Answers from the data inside a report, in the shapes that the server gives. Orders, differences and curves were all
// worked out when the report was made: this only picks those of the runs that are asked for.
import { PAGE } from "../parts/pager.js";
import { h } from "./dom.js";
import { time } from "./format.js";

function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function all(given) {
  return [given ?? []].flat();
}

function own(object, key) {
  return object && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** The test of `name_test` for one text: a name contains it or matches it as a glob, in any case. */
function nameTest(text) {
  const part = text.trim().toLowerCase();
  const translated = (mark, not, members) =>
    members ? `[${not && "^"}${members.replace(/[\\\]^]/g, "\\$&")}]` : mark[0] === "*" ? ".*" : mark === "?" ? "." : `\\${mark}`;
  try {
    const glob = new RegExp(`^${part.replace(/\[(!?)(\]?[^\]]+|\])\]|\*+|[?.+^${}()|[\]\\]/g, translated)}$`, "s");
    return (name) => name.toLowerCase().includes(part) || glob.test(name.toLowerCase());
  } catch {
    return (name) => name.toLowerCase().includes(part); // a range such as [9-0] matches nothing
  }
}

function pageOf(rows, page) {
  const start = Math.max(Math.min((Number.parseInt(all(page)[0]) || 1) - 1, Math.ceil(rows.length / PAGE) - 1), 0) * PAGE;
  return { rows: rows.slice(start, start + PAGE), total: rows.length, start };
}

/** A page of the rows of which any of the `names` fits the text. */
function namedPage({ rows }, names, text, page) {
  const test = nameTest(all(text)[0] ?? "");
  return pageOf(rows.filter((row) => names(row).some(test)), page);
}

function runsPage(data, values) {
  const { kind, outcome, cause, host, message, sort, reverse, page } = Object.fromEntries(
    Object.entries(values).map(([name, given]) => [name, all(given)[0]]),
  );
  const order = new Map(data.orders).get(sort ?? "run");
  if (!order) throw new Error(`This report has no column ${sort}. Make one with --columns.`);
  const tests = all(values.run).map(nameTest);
  const fits = ([own, hosts, pattern]) =>
    (!cause || own === cause) && (!host || hosts.includes(host)) && (!message || pattern === message);
  const passes = (row) =>
    (!tests.length || tests.some((test) => test(row.run))) &&
    (!kind || row.kind === kind) &&
    (!outcome || row.outcome === outcome) &&
    (!(cause || host || message) || row.failures?.some(fits));
  const rows = order[reverse ? 1 : 0].map((place) => data.runs.rows[place]).filter(passes);
  return { ...pageOf(rows, page), notes: data.runs.notes };
}

/** Of the settings that differ among all the runs, those that differ among these. */
function varying(differing, runs) {
  const rows = differing
    .map(([key, variants]) => [key, variants.filter(([run]) => runs.includes(run))])
    .filter(([, variants]) => variants.length && (variants.length < runs.length || variants.some(([, n]) => n !== variants[0][1])));
  return { rows, total: rows.length, runs };
}

/** A line with its smoothing, and only the points of the zoom and their neighbours. */
function lineWithin(line, smooth, low, high) {
  const { x } = line.points;
  const kept = x.map((_, n) => (x[n + 1] ?? x[n]) >= low && (x[n - 1] ?? x[n]) <= high);
  const columns = Object.entries({ ...line.points, smoothed: own(line.smoothings, smooth) });
  return { ...line, points: Object.fromEntries(columns.map(([name, column]) => [name, column?.filter((_, n) => kept[n])])) };
}

/** `details` are those of each of the runs. */
function overlaid(runs, details, { name, smooth, log, axis: zoomed, from, to }) {
  const curves = details.map((each) => own(each.curves, name));
  const axis = curves.some((axes) => axes && !axes.step) ? "point" : "step";
  const [low, high] = zoomed === axis ? [Number(from), Number(to)] : [-Infinity, Infinity];
  const lines = curves.filter(Boolean).flatMap((axes) => ((log && axes[axis].log) || axes[axis].linear).rows);
  const logged = details.map((each) => each.series.rows.some((row) => row.name === name));
  const omitted = runs.filter((_, n) => logged[n] && !curves[n]);
  return {
    axis,
    rows: lines.map((line) => lineWithin(line, smooth, low, high)),
    lacking: runs.filter((_, n) => !logged[n]),
    omitted,
    hint: omitted.length ? `This report leaves out ${name}. \`logsearch plot\` draws it.` : `No metric is named ${name}.`,
  };
}

export async function embedded() {
  const data = await unpacked("answers").json();
  const details = new Map(data.details);
  const pages = { runs: details, hosts: new Map(data.hosts.pages), chains: new Map(data.chains.pages) };

  function pageFor(table, given) {
    const [name] = all(given);
    if (!pages[table].has(name)) throw new Error(`This report has no details of ${name}. \`logsearch serve\` has those of all ${table}.`);
    return pages[table].get(name);
  }

  async function ask(question, values) {
    if (question === "runs") return runsPage(data, values);
    if (question === "failures") return data.failures;
    if (question === "hosts") return namedPage(data.hosts, (row) => [row.host], values.host, values.page);
    if (question === "chains") return namedPage(data.chains, (row) => row.names, values.run, values.page);
    if (question === "host" || question === "visits") return pageFor("hosts", values.host)[question];
    if (values.chain) {
      const page = pageFor("chains", values.chain);
      return question === "curve" ? overlaid([values.chain], [page], values) : page[question];
    }
    const runs = all(values.run).filter((run) => details.has(run));
    if (!runs.length) throw new Error(`This report has no details of ${all(values.run)[0]}. Make one with --run.`);
    const each = runs.map((run) => details.get(run));
    switch (question) {
      case "varying":
        return varying(data.varying, runs);
      case "curve":
        return overlaid(runs, each, values);
      case "attempts":
        return each[0].attempts;
      case "alike":
      case "log":
      case "ranks":
      case "communicators":
      case "settings":
        return each[0][question][values.attempt] ?? { rows: [], total: 0, omitted: true };
      default: {
        const answers = each.map((answers) => answers[question]);
        const total = answers.reduce((sum, answer) => sum + (answer.total ?? answer.rows.length), 0);
        return { rows: answers.flatMap(({ rows }) => rows), total, runs };
      }
    }
  }

  const { run, since, until, failed } = data.chosen;
  const chosen = [...run, failed && "failed", since && `since ${since}`, until && `until ${until}`];
  const cut = (table) => ({ unlisted: data[table].total - data[table].rows.length, undetailed: data[table].rows.length - pages[table].size });
  return {
    live: false,
    name: [`Report of ${time(data.made)}`, ...chosen.filter(Boolean)].join(" · "),
    columns: data.columns,
    narrowed: run.length > 0,
    cut: Object.fromEntries(Object.keys(pages).map((table) => [table, cut(table)])),
    has: (name, table = "runs") => pages[table].has(name),
    curvesOf: (name, isChain) => Object.keys(pages[isChain ? "chains" : "runs"].get(name)?.curves ?? {}),
    ask,
    async library() {
      const script = h("script");
      script.textContent = await unpacked("library").text();
      document.head.append(script);
    },
    watch() {},
  };
}
