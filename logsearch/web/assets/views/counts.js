// A search's counts: over time, and by run, rank, host and level. A click on one narrows the search.
import { change } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, duration, plural, stamp, time } from "../lib/format.js";
import { Panel } from "../lib/panel.js";
import { folded } from "../parts/blocks.js";
import { shortened } from "../parts/links.js";

const TITLES = { run: "Run", level: "Level", rank: "Rank", host: "Host" };

function facet(name, { rows, total }) {
  if (!rows.length) return null;
  const entry = ([value, number]) =>
    h(
      "button.count",
      {
        onclick: () => change({ [name]: value }),
        title: name === "level" ? `${value} and worse` : value,
        style: { "--share": `${(100 * number) / rows[0][1]}%` },
        "data-key": `${name} ${value}`,
      },
      shortened(String(value)),
      h("span.dim", count(number)),
    );
  const heading = h("h3", TITLES[name], h("span.dim", total > rows.length ? `top ${rows.length} of ${count(total)}` : total));
  return h("section.facet", { "aria-label": `Hits by ${name}` }, heading, folded(name, rows, 7, (some) => h("div", some.map(entry))));
}

function timeline({ minutes, rows, unknown }) {
  if (!rows.length) return null;
  const [first, end] = [rows[0][0], rows.at(-1)[1]];
  const barsUpTo = (minute) => Math.round((minute - first) / minutes); // a day on which clocks change is not 24 hours
  const most = Math.max(...rows.map(([, , number]) => number));
  const bars = rows.map(([minute, next, number]) => {
    const label = `${time(minute * 60000)}: ${plural(number, "hit")}`;
    const style = { "grid-column": barsUpTo(minute) + 1, "--share": `${(100 * number) / most}%` };
    const onclick = () => change({ since: stamp(minute), until: stamp(next - 1) });
    return h("button.bar", { onclick, style, title: label, "aria-label": label });
  });
  const about = [`up to ${count(most)} in ${duration(minutes * 60).replace(/ 0 \w+$/, "")}`, unknown && `${count(unknown)} without a time`];
  return h(
    "section.card.timeline",
    { "aria-label": "Hits over time" },
    h("div.bars", { style: { "--bars": barsUpTo(end) } }, bars),
    h("div.scale.dim", h("span", time(first * 60000)), h("span", about.filter(Boolean).join(" · ")), h("span", time(end * 60000))),
  );
}

export function counts() {
  const byRun = new Panel((answer) => [h("h2.total", plural(answer.total, "hit")), facet("run", answer.run)], "Counting…");
  const byField = new Panel((answer) => ["level", "rank", "host"].map((name) => facet(name, answer[name])), "Counting by level, rank and host…");
  const overTime = new Panel((answer) => timeline(answer.minute), "Counting over time…");
  const panels = new Map([[byRun, "run"], [overTime, "minute"], [byField, "level,rank,host"]]);

  /** They stay as of `commit`, like the hits beside them. */
  function show(values, commit) {
    for (const [panel, by] of panels) panel.show("counts", { ...values, by }, commit);
  }

  for (const panel of panels.keys()) panel.follows = false;
  const stop = () => panels.forEach((_, panel) => panel.forget());
  return { side: h("aside", byRun.root, byField.root), timeline: overTime.root, show, stop };
}
