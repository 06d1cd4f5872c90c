// A run's settings, with a filter.
import { h } from "../lib/dom.js";
import { Panel } from "../lib/panel.js";
import { card, folded, table } from "../parts/blocks.js";
import { field } from "../parts/controls.js";
import { placeLink } from "../parts/links.js";
import { cutShort, empty } from "../parts/states.js";

const COLUMNS = [
  ["Key", (row) => h("span.clipped", { title: row.key }, row.key), "mono"],
  ["Value", (row) => h("span.clipped", { title: row.value }, row.value ?? "null"), "fills mono"],
  ["Line", (row) => placeLink(row, row.line), "number"],
];

export function settings(run) {
  let [wanted, attempt] = ["", null];
  const filter = field("setting", { placeholder: "Filter", "aria-label": "Filter the settings" }, { live: true });
  const panel = new Panel((answer) => {
    const own = answer.rows.filter((row) => row.attempt === attempt);
    const rows = own.filter((row) => `${row.key}=${row.value}`.toLowerCase().includes(wanted));
    const none = own.length ? "No setting matches." : `No settings were found in ${answer.total ? "this attempt" : "the logs"}.`;
    return [rows.length ? folded(rows, 20, (some) => table(COLUMNS, some)) : empty(none), cutShort(answer, "logsearch config")];
  });

  function update(params, number) {
    [wanted, attempt] = [params.get("setting")?.toLowerCase() ?? "", number];
    filter.update(params);
    panel.show("settings", { run }, [wanted, attempt]);
  }

  return { root: card("Settings", panel.root, filter.root), update };
}
