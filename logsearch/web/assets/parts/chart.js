// One metric's curves. Plotly gets only numbers: names are shown by this page, as text.
import { change, go } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { fileName, value } from "../lib/format.js";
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
  const color = colour(`series-${line.colour % COLOURS}`);
  const alone = line.y.map((y, n) => y !== null && (line.y[n - 1] ?? line.y[n + 1] ?? null) === null);
  const marked = lines.reduce((sum, { x }) => sum + x.length, 0) <= FEW_POINTS;
  const trace = (y, more) => ({
    x: line.x,
    y,
    meta: number,
    mode: marked || alone.includes(true) ? "lines+markers" : "lines",
    hoverinfo: "none",
    line: { color, width: 1.5, dash: line.dash, simplify: false },
    marker: { color, size: marked ? 4 : alone.map((is) => (is ? 4 : 0)), line: { width: 0 } },
    ...more,
  });
  return line.smoothed ? [trace(line.y, { opacity: 0.22 }), trace(line.smoothed)] : [trace(line.y)];
}

/** Such as "ranks 0-2", where the ranks of a run disagree. */
function ranksOf(line) {
  return line.label.endsWith(")") && !line.label.endsWith(line.run) ? line.label.slice(line.label.lastIndexOf("(") + 1, -1) : null;
}

function layout(width, range, log) {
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
    yaxis: { ...axis, type: log ? "log" : "linear", exponentformat: "e", fixedrange: true, ticksuffix: " " },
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
    this.title = h("h3", name);
    this.readout = h("p.readout", { "aria-live": "polite" });
    this.plot = h("div.plot", {
      tabindex: 0,
      role: "application",
      "aria-label": `Chart of ${name}`,
      onkeydown: (event) => this.#onKey(event),
      onmouseleave: () => this.#rest(),
    });
    this.panel = new Panel((answer) => this.#render(answer));
    const remove = h("button.plain", { onclick: onremove, "aria-label": `Remove the chart of ${name}` }, "×");
    this.root = h("figure.chart", h("figcaption", this.title, remove), this.panel.root, this.readout);
    loadLibrary().catch(() => {}); // while the points are on their way; drawing them reports a failure
    this.root.addEventListener("theme", () => this.#redraw());
    new ResizeObserver(() => this.#redraw()).observe(this.root); // which also hears when its view comes back
  }

  /** `state` has `attempt`, `smooth`, `log`, and the zoom's `axis`, `from` and `to`. */
  show(state) {
    const { log, ...values } = (this.#state = state);
    this.panel.show("curve", { run: this.runs, name: this.name, ...values }, log);
  }

  async #render(answer) {
    if (!answer.rows.length) return empty("No such points.");
    await loadLibrary();
    await new Promise(setTimeout); // so that the first chart is shown while the others are drawn
    const rows = answer.rows.map((line, number) => {
      const own = number - answer.rows.findIndex((other) => other.run === line.run); // groups of ranks that disagree
      const several = this.runs.length > 1;
      const dash = ["solid", "dot", "dash", "dashdot"][several ? own % 4 : 0];
      return { ...line, dash, colour: several ? this.runs.indexOf(line.run) : own };
    });
    [this.#answer, this.#cursor] = [{ ...answer, rows }, [0, -1]];
    fill(this.title, answer.title, h("span.dim", ` by ${answer.axis}`));
    await this.#draw();
    this.#rest();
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
    const drawn = Plotly.react(this.plot, data, layout(this.root.clientWidth, this.#range(), this.#state.log), CONFIG);
    if (fresh) {
      const at = ({ points: [point] }) => [point.data.meta, point.pointIndex];
      this.plot.on("plotly_hover", (event) => this.#point(...at(event)));
      this.plot.on("plotly_unhover", () => this.#rest());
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
    const line = this.#answer.rows[number];
    return { run: line.run, file: line.files[line.which_file[point]], line: line.lines[point] };
  }

  #open(number, point) {
    const address = logAddress(this.#place(number, point));
    if (address) go(address);
  }

  #point(number, point) {
    const [line, place] = [this.#answer.rows[number], this.#place(number, point)];
    const where = `${this.#answer.axis} ${value(line.x[point])}`;
    const attempt = line.attempts.some((each) => each > 1) && `attempt ${line.attempts[point]}`;
    const parts = [where, attempt, `line ${place.line}`, ranksOf(line), fileName(this.runs.length > 1 ? line.run : place.file)];
    fill(this.readout, swatch(line.colour), h("b", value(line.y[point]) || "not finite"), ` · ${parts.filter(Boolean).join(" · ")}`);
  }

  /** With no point picked: what could not be drawn, and which ranks a line stands for. */
  #rest() {
    const [lines, several] = [this.#answer?.rows ?? [], this.runs.length > 1];
    const said = (line) => [ranksOf(line), line.remark].filter(Boolean).join(": ");
    // Among several runs the colour is the run's, and the stroke tells its ranks apart.
    const byStroke = (line) => several && !line.remark;
    const keyed = lines.filter(said).map((line) => [`${byStroke(line) ? line.dash : line.colour} ${said(line)}`, line]);
    const told = [...new Map(keyed).values()];
    const sign = (line) => (byStroke(line) ? h("span.stroke", { class: line.dash }) : swatch(line.colour));
    fill(this.readout, told.map((line) => h("span.remark", { class: line.remark && "warn" }, sign(line), said(line))));
    this.readout.title = told.map(said).join("\n");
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
      point = Math.min(Math.max(point + (along ?? 0), 0), rows[number].x.length - 1);
      if (point < 0) return;
      this.#cursor = [number, point];
      this.#point(number, point);
      const x = rows[number].x[point];
      const line = { width: 1, color: colour("accent") };
      Plotly.relayout(this.plot, { shapes: [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }] });
    } else if (factor) {
      const shown = rows.flatMap((line) => line.x);
      const [low, high] = this.#range() ?? [Math.min(...shown), Math.max(...shown)];
      const middle = rows[number].x[point] ?? (low + high) / 2;
      this.#zoom(middle - (high - low) * factor, middle + (high - low) * factor);
    } else if (event.key === "Enter" && point >= 0) {
      this.#open(number, point);
    } else {
      return;
    }
    event.preventDefault();
  }
}
