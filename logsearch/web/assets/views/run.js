// The view of one run.
import { current, link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, duration, listed, plural, ranges, size, time, value } from "../lib/format.js";
import { sharedFolders } from "../lib/names.js";
import { Panel } from "../lib/panel.js";
import { source } from "../lib/source.js";
import { card, factList, folded, table } from "../parts/blocks.js";
import { curves } from "../parts/curves.js";
import { hostLinks, logAddress, placeLink, shortened, versionLabel } from "../parts/links.js";
import { cutShort, empty } from "../parts/states.js";
import { attemptTable } from "./attempts.js";
import { communicators } from "./communicators.js";
import { rankGrid } from "./ranks.js";
import { seenBefore } from "./seen-before.js";
import { settings } from "./settings.js";
import { verdict } from "./verdict.js";

const NO_JOB = {
  node: ["This is a node's own log, so it has no verdict.", "Its faults are evidence against its host, and in the verdicts of the jobs that ran there."],
  accounting: ["This is the output of sacct, so it has no verdict.", "It gives the jobs that it lists their outcome, user, GPUs, hosts and times."],
  other: ["This is no job's log, so it has no verdict.", "If it is one, index it with `--kind job`."],
};

/** With one attempt, its verdict has the start and the hosts, which the accounting may know better than the log. */
function facts({ rows: [row] }) {
  const several = row.attempts > 1;
  return factList([
    ["Started", several && time(row.start)],
    ["Ran", duration(row.seconds)],
    ["Last step", several && row.last_step !== null && count(row.last_step)],
    ["Ranks", ranges(row.ranks)],
    ["Hosts", row.kind === "node" ? hostLinks(row.hosts) : several && listed(row.hosts)],
    ["Logs", `${plural(row.lines, "line")}, ${size(row.bytes)}`],
  ]);
}

function remarks({ rows: [{ run, spikes, spike_count, stalls, warnings }] }) {
  const stalled = ({ seconds, step, usual }) => `${duration(seconds)} to reach step ${step}, usually ${duration(usual)}`;
  const spiked = (row) => `${row.name} ${value(row.value)}${row.step === null ? "" : ` at step ${row.step}`}${row.usual === null ? "" : `, usually ${value(row.usual)}`}`;
  const rows = [
    ...spikes.map((row) => ({ ...row, kind: "spike", text: spiked(row) })),
    ...warnings.map((row) => ({ ...row, kind: `${count(row.count)}×`, text: row.pattern })),
    ...stalls.rows.map((row) => ({ ...row, kind: "stall", text: stalled(row) })),
  ];
  const columns = [
    ["", (row) => row.kind, "number dim"],
    ["What", (row) => h("span.clipped.mono", { title: row.text }, row.text), "fills"],
    ["Line", (row) => placeLink({ ...row, run }, row.line), "number"],
  ];
  const cuts = [
    spike_count > spikes.length && `The ${spikes.length} gravest of ${count(spike_count)} spikes. \`logsearch spikes\` gives all.`,
    warnings.length > 0 && "These are the commonest warnings. `logsearch patterns --level warning` gives all.",
    stalls.total > stalls.rows.length && `The first ${stalls.rows.length} of ${count(stalls.total)} stalls. \`logsearch show --json\` gives all.`,
  ];
  const content = [folded("remarks", rows, 8, (some) => table(columns, some)), cuts.some(Boolean) && h("p.foot", cuts.filter(Boolean).join(" "))];
  return rows.length > 0 && card("Spikes, warnings and stalls", content);
}

function files(answer, run) {
  const paths = [...new Set(answer.rows.map((row) => row.file))];
  const shared = sharedFolders(paths);
  const columns = [
    ["File", ({ file, version }) => h("a.run", { href: logAddress({ run, file, version }) }, shortened(file.slice(shared.length))), "fills"],
    ["", versionLabel],
    ["Lines", (row) => count(row.lines), "number dim"],
    ["Size", (row) => size(row.bytes), "number dim"],
  ];
  const { compare } = new Intl.Collator("en", { numeric: true });
  const sorted = answer.rows.toSorted((a, b) => compare(a.file, b.file));
  return card("Files", [folded("files", sorted, 8, (rows) => table(columns, rows)), cutShort(answer, "logsearch tail")], h("span.dim.folder", shared));
}

export function runView(first) {
  const run = first.get("run");
  let [attempts, attempt] = [null, null];
  const charts = curves([run]);
  const ruling = verdict();
  const [ranks, links] = [new Panel((answer) => rankGrid(answer, attempt), ""), new Panel(communicators, "")];
  const alike = new Panel(seenBefore, "Looking for this failure in other runs…");
  const [summary, warnings] = [new Panel(facts, ""), new Panel(remarks, "")];
  const [config, logs] = [settings(run), new Panel((answer) => files(answer, run), "")];
  const rest = h(
    "div",
    { hidden: true },
    charts.root,
    h("div.columns", config.root, h("div", links.root, warnings.root, logs.root)),
  );

  const list = attemptTable();
  const verdicts = new Panel((answer) => {
    attempts = answer;
    update(current().params);
    if (answer.kind !== "job") return h("section.card", { "aria-label": "No job" }, empty(...NO_JOB[answer.kind]));
    return answer.total ? [ruling.root, list.root] : empty("This run's logs are empty.");
  }, "Working out how it ended…");

  function update(params) {
    verdicts.show("attempts", { run });
    if (!attempts) return;
    rest.hidden = false;
    attempt = attempts.rows.find((row) => String(row.attempt) === params.get("attempt")) ?? attempts.rows.at(-1);
    if (attempt) {
      list.show(attempts, attempt);
      ruling.show(attempt, attempts.total);
      ranks.show("ranks", { run, attempt: attempt.attempt }, [attempt.rank, attempt.ranks, attempt.line]);
      links.show("communicators", { run, attempt: attempt.attempt });
    }
    alike.root.hidden = attempt?.outcome !== "failed";
    if (!alike.root.hidden) alike.show("alike", { run, attempt: attempt.attempt });
    for (const panel of [summary, warnings]) panel.show("summary", { run });
    logs.show("files", { run });
    charts.root.hidden = config.root.hidden = ["node", "accounting"].includes(attempts.kind);
    if (charts.root.hidden) return;
    charts.update(params, attempts.total > 1 ? attempt.attempt : null);
    config.update(params, attempt?.attempt);
  }

  const search = source.live && h("a.button", { href: link("search", { run }) }, "Search this run");
  const root = h("div", h("div.title", h("h1", run), search), summary.root, verdicts.root, alike.root, ranks.root, rest);
  return { root, update };
}
