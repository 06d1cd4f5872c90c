// The view of one chain: what its failures cost, its metrics as one curve each, and its attempts.
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { Panel } from "../lib/panel.js";
import { card, factList, folded, table } from "../parts/blocks.js";
import { curves } from "../parts/curves.js";
import { cutShort } from "../parts/states.js";
import { attemptColumns } from "./attempt-list.js";
import { COSTS } from "./chains.js";

function attempts({ links }) {
  const rows = links.rows.toReversed();
  const columns = attemptColumns(rows, ["Resumed from", (row) => row.resumed > 0 && count(row.resumed), "number"]);
  return card("Attempts", [folded("attempts", rows, 20, (some) => table(columns, some)), cutShort(links, "logsearch why")]);
}

export function chainView(first) {
  const chain = first.get("chain");
  const charts = curves([chain], chain);
  const costs = new Panel((row) => factList(COSTS.map(([name, , text]) => [name, text(row)])), "Linking the attempts…");
  const links = new Panel(attempts, "");

  function update(params) {
    for (const panel of [costs, links]) panel.show("chain", { chain });
    charts.update(params);
  }

  return { root: h("div.detail", h("div.title", h("h1", h("span.dim", "Chain "), chain)), costs.root, charts.root, links.root), update };
}
