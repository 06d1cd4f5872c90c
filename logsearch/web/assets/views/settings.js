// The settings of one attempt, with a filter.
import { h } from "../lib/dom.js";
import { ranges } from "../lib/format.js";
import { Panel } from "../lib/panel.js";
import { card, folded, table, wrapped } from "../parts/blocks.js";
import { field } from "../parts/controls.js";
import { placeLink } from "../parts/links.js";
import { cutShort, empty, omitted } from "../parts/states.js";

const COLUMNS = [
  ["Key", (row) => wrapped(row.key), "key mono"],
  ["Value", (row) => wrapped(row.value ?? "null"), "fills mono"],
  ["Line", (row) => placeLink(row, row.line), "number"],
];

function none({ total, printed_by: others }) {
  if (total) return empty("No setting matches.");
  if (!others.length) return empty("No settings were found in the logs.");
  return empty("No settings were found in this attempt.", `These attempts have some: ${ranges(others)}`);
}

export function settings(run) {
  let wanted = "";
  const filter = field("setting", { placeholder: "Filter", "aria-label": "Filter the settings" }, { live: true });
  const panel = new Panel((answer) => {
    if (answer.omitted) return omitted("settings", "logsearch config");
    const rows = answer.rows.filter((row) => `${row.key}=${row.value}`.toLowerCase().includes(wanted));
    return [rows.length ? folded("settings", rows, 20, (some) => table(COLUMNS, some)) : none(answer), cutShort(answer, "logsearch config")];
  });

  function update(params, attempt) {
    wanted = params.get("setting")?.trim().toLowerCase() ?? "";
    filter.update(params);
    if (attempt) panel.show("settings", { run, attempt }, wanted);
  }

  return { root: card("Settings", panel.root, filter.root), update };
}
