// One metric's curves. Plotly gets only numbers: names are shown by this page, as text.
import { change, go } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { fileName, listed, value } from "../lib/format.js";
import { distinctNames } from "../lib/names.js";
import { Panel } from "../lib/panel.js";
import { source } from "../lib/source.js";
import { colour } from "../lib/theme.js";
import { logAddress } from "./links.js";
import { empty } from "./states.js";

const COLOURS = 12;
const FEW_POINTS = 60; // up to which each is marked
const HEIGHT = 210;
const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false };

let library;

function loadLibrary() {
  library ??= source.library().catch((error) => {
    library = null;
    throw error;
  });
  return library;
}

export function swatch(number) {
  return h("span.swatch", { style: { background: `var(--series-${number % COLOURS})` } });
}

function traces(line, number, lines) {
  const { x, y: raw, smoothed } = line.points;
  const color = colour(`series-${line.colour % COLOURS}`);
  const alone = raw.map((y, n) => y !== null && (raw[n - 1] ?? raw[n + 1] ?? null) === null);
  const marked = lines.reduce((sum, { points }) => sum + points.x.length, 0) <= FEW_POINTS;
  const trace = (y, more) => ({
    x,
    y,
    meta: number,
    mode: marked || alone.includes(true) ? "lines+markers" : "lines",
    hoverinfo: "none",
    line: { color, width: line.extreme ? 1 : 1.5, dash: line.dash, simplify: false },
    marker: { color, size: marked ? 4 : alone.map((is) => (is ? 4 : 0)), line: { width: 0 } },
    ...more,
  });
  if (line.extreme) return [trace(raw, { opacity: 0.35 })];
  return smoothed ? [trace(raw, { opacity: 0.22 }), trace(smoothed)] : [trace(raw)];
}

function yAxis(lines, log) {
  const values = lines.flatMap(({ points }) => points.y).filter((y) => y !== null);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0]));
  // Plotly would label 700 as 7, crowd a tick onto every digit, and give a constant of any size a margin of 1.
  if (log) return { type: "log", tickformat: "~g", dtick: high / low > 4 && high / low < 1000 ? "D2" : undefined };
  const range = low === high && low ? [low - Math.abs(low) / 2, low + Math.abs(low) / 2] : undefined;
  return { type: "linear", exponentformat: "e", range, autorange: !range };
}

function layout(width, range, yaxis) {
  const axis = { gridcolor: colour("grid"), zeroline: false, exponentformat: "SI", minexponent: 4, automargin: true };
  const spikes = { showspikes: true, spikemode: "across", spikethickness: 1, spikedash: "solid" };
  return {
    width,
    height: HEIGHT,
    margin: { l: 44, r: 10, t: 6, b: 22 },
    showlegend: false,
    hovermode: "closest",
    hoverdistance: 40,
    paper_bgcolor: colour("surface"),
    plot_bgcolor: colour("surface"),
    font: { family: colour("sans"), size: 11, color: colour("dim") },
    xaxis: { ...axis, ...spikes, spikecolor: colour("dim"), type: "linear", range, autorange: !range },
    yaxis: { ...axis, ...yaxis, fixedrange: true, ticksuffix: " " },
  };
}

export class Chart {
  #answer;
  #state;
  #cursor = [0, -1]; // a line, and a point of it

  /** A run's colour is its place in `runs`. */
  constructor(name, runs, onremove) {
    this.name = name;
    this.runs = runs;
    this.labels = new Map(distinctNames(runs).map((label, number) => [runs[number], label]));
    this.title = h("h3", name);
    this.readout = h("p.readout", { "aria-live": "polite" });
    this.remarks = h("p.remarks");
    this.plot = h("div.plot", {
      tabindex: 0,
      role: "application",
      "aria-label": `Chart of ${name}`,
      onkeydown: (event) => this.#onKey(event),
      onmouseleave: () => fill(this.readout),
    });
    this.panel = new Panel((answer) => this.#render(answer));
    const remove = h("button.plain", { onclick: onremove, "aria-label": `Remove the chart of ${name}` }, "×");
    this.root = h("figure.chart", h("figcaption", this.title, remove), this.panel.root, this.readout, this.remarks);
    loadLibrary().catch(() => {}); // while the points are on their way; drawing them reports a failure
    this.root.addEventListener("theme", () => this.#redraw());
    new ResizeObserver(() => this.#redraw()).observe(this.root); // which also hears when its view comes back
  }

  /** `state` has `chain`, `attempt`, `rank`, `smooth`, `log`, and the zoom's `axis`, `from` and `to`. */
  show(state) {
    this.#state = state;
    this.panel.show("curve", { run: this.runs, name: this.name, ...state });
  }

  async #render(answer) {
    if (!answer.rows.length) {
      this.#answer = null;
      for (const part of [this.readout, this.remarks]) fill(part);
      return empty(answer.hint);
    }
    await loadLibrary();
    await new Promise(setTimeout); // so that the first chart is shown while the others are drawn
    const rows = answer.rows.map((line, number) => {
      const own = line.extreme ? 0 : number - answer.rows.findIndex((other) => other.run === line.run); // groups of ranks that disagree
      const several = this.runs.length > 1;
      const dash = ["solid", "dot", "dash", "dashdot"][several ? own % 4 : 0];
      return { ...line, dash, colour: several ? this.runs.indexOf(line.run) : own };
    });
    [this.#answer, this.#cursor] = [{ ...answer, rows }, [0, -1]];
    const units = [...new Set(rows.flatMap((line) => line.units))].sort().join(", ");
    fill(this.title, this.name, units && ` (${units})`, h("span.dim", ` by ${answer.axis}`));
    await this.#draw();
    this.#remark();
    return this.plot;
  }

  #range() {
    const { axis, from, to } = this.#state;
    return axis === this.#answer.axis ? [Number(from), Number(to)] : undefined;
  }

  #redraw() {
    const { width, paper_bgcolor } = this.plot.layout ?? {};
    if (width !== this.root.clientWidth || paper_bgcolor !== colour("surface")) this.#draw();
  }

  async #draw() {
    if (!this.#answer || !this.root.clientWidth) return;
    const fresh = !this.plot.on;
    const data = this.#answer.rows.flatMap(traces);
    const drawn = Plotly.react(this.plot, data, layout(this.root.clientWidth, this.#range(), yAxis(this.#answer.rows, this.#state.log)), CONFIG);
    if (fresh) {
      const at = ({ points: [point] }) => [point.data.meta, point.pointIndex];
      this.plot.on("plotly_hover", (event) => this.#point(...at(event)));
      this.plot.on("plotly_unhover", () => fill(this.readout));
      this.plot.on("plotly_click", (event) => this.#open(...at(event)));
      this.plot.on("plotly_relayout", (moved) => this.#zoom(moved["xaxis.range[0]"], moved["xaxis.range[1]"]));
    }
    await drawn;
  }

  #zoom(from, to) {
    const rounded = (x) => Number(x.toFixed(2));
    if (rounded(from ?? 0) < rounded(to ?? 0)) change({ axis: this.#answer.axis, from: rounded(from), to: rounded(to) });
  }

  #place(number, point) {
    const { run, files, points } = this.#answer.rows[number];
    return { run: this.#state.chain ? null : run, ...files[points.file[point]], attempt: points.attempt[point], line: points.line[point] };
  }

  #open(number, point) {
    const address = logAddress(this.#place(number, point));
    if (address) go(address);
  }

  #point(number, point) {
    const [line, place] = [this.#answer.rows[number], this.#place(number, point)];
    const { x, y, attempt, rank } = line.points;
    const parts = [
      `${this.#answer.axis} ${value(x[point])}`,
      attempt.some((each) => each > 1) && `attempt ${place.attempt}`,
      `line ${place.line}`,
      rank?.[point] >= 0 ? `rank ${rank[point]}` : line.ranks,
      this.runs.length > 1 ? this.labels.get(line.run) : fileName(place.file),
    ];
    fill(this.readout, swatch(line.colour), h("b", value(y[point]) || "not drawn"), ` · ${parts.filter(Boolean).join(" · ")}`);
  }

  /** Says which ranks a line stands for, and what is not drawn. */
  #remark() {
    const [{ rows, lacking, omitted = [] }, several] = [this.#answer, this.runs.length > 1];
    const lines = rows.filter((line) => !line.extreme || line.remark);
    const hasExtremes = (line) => !line.extreme && rows.some((other) => other.run === line.run && other.extreme);
    const said = (line) => [line.ranks + (hasExtremes(line) ? ", with the lowest and the highest" : ""), line.remark && `not drawn: ${line.remark}`].filter(Boolean).join("; ");
    // Among several runs the colour is the run's, and the stroke tells its ranks apart.
    const byStroke = (line) => several && !line.remark && !hasExtremes(line);
    const keyed = lines.filter(said).map((line) => [`${byStroke(line) ? line.dash : line.colour} ${said(line)}`, line]);
    const sign = (line) => (byStroke(line) ? h("span.stroke", { class: line.dash }) : swatch(line.colour));
    const absent = (runs, text, kind) => runs.length > 0 && h("span.remark", { class: kind }, `${text} ${listed(runs.map((run) => this.labels.get(run)))}`);
    fill(this.readout);
    fill(
      this.remarks,
      [...new Map(keyed).values()].map((line) => h("span.remark", { class: line.remark && "warn" }, sign(line), said(line))),
      absent(lacking, "No points in", null),
      absent(omitted, "This report leaves out the curve of", "warn"),
    );
  }

  #onKey(event) {
    const { rows } = this.#answer;
    let [number, point] = this.#cursor;
    const stride = event.shiftKey ? 20 : 1;
    const along = { ArrowLeft: -stride, ArrowRight: stride, Home: -Infinity, End: Infinity }[event.key];
    const across = { ArrowUp: rows.length - 1, ArrowDown: 1 }[event.key];
    const factor = { "+": 0.25, "=": 0.25, "-": 1 }[event.key];
    if (along || across) {
      number = (number + (across ?? 0)) % rows.length;
      point = Math.min(Math.max(point + (along ?? 0), 0), rows[number].points.x.length - 1);
      if (point < 0) return;
      this.#cursor = [number, point];
      this.#point(number, point);
      const x = rows[number].points.x[point];
      const line = { width: 1, color: colour("accent") };
      Plotly.relayout(this.plot, { shapes: [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }] });
    } else if (factor) {
      const shown = rows.flatMap((line) => line.points.x);
      const [low, high] = this.#range() ?? [Math.min(...shown), Math.max(...shown)];
      const middle = rows[number].points.x[point] ?? (low + high) / 2;
      this.#zoom(middle - (high - low) * factor, middle + (high - low) * factor);
    } else if (event.key === "Enter" && point >= 0) {
      this.#open(number, point);
    } else {
      return;
    }
    event.preventDefault();
  }
}
