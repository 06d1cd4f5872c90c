// The failures that have the cause and the message of one attempt's, as `logsearch why --like` finds them.
import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, plural, time } from "../lib/format.js";
import { source } from "../lib/source.js";
import { card, factList, folded, table } from "../parts/blocks.js";
import { attemptLink, hostLinks } from "../parts/links.js";
import { omitted } from "../parts/states.js";

const COLUMNS = [
  ["Ended", (row) => time(row.time)],
  ["Run", (row) => attemptLink(row), "fills"],
  ["Blamed hosts", (row) => hostLinks(row.blamed_hosts)],
];

function content(answer) {
  if (answer.omitted) return card("Seen before", omitted("comparison with other failures", "logsearch why --like"));
  const { cause, pattern, rows, total, earlier } = answer;
  const among = source.narrowed ? " among the runs that this report was made from" : "";
  if (!total) return card("Seen before", null, h("span", `No other attempt${among} has failed in this way.`));
  const summary = earlier ? `Yes, ${plural(earlier, "time")} before this one${among}.` : `No. This was the first time${among}, and it has happened again since.`;
  const all = source.live && h("a.button", { href: link("runs", { cause, message: pattern }) }, `Show the ${plural(answer.runs, "run")}`);
  const details = [
    factList([
      ["In all", `${plural(answer.count, "attempt")} of ${plural(answer.runs, "run")}`],
      ["First seen", time(answer.first_seen)],
      ["Last seen", time(answer.last_seen)],
    ]),
    folded("alike", rows, 4, (some) => table(COLUMNS.filter(([, cell]) => rows.some(cell)), some)),
    total > rows.length && h("p.foot", `The last ${count(rows.length)} of the ${count(total)} others.`),
  ];
  return card("Seen before", details, h("span", summary), all);
}

export function seenBefore(answer) {
  return h("div.seen", content(answer));
}
