// A part of a view that shows the answer to one question, and its loading and error states.
import { failure, loading } from "../parts/states.js";
import { fill, h } from "./dom.js";
import { ask, source } from "./source.js";

// While an index keeps growing, a question is asked again only after this many times as long as its answer took.
const REST = 4;

export class Panel {
  #asked; // the question shown or awaited
  #commit;
  #answer; // as text, so that a commit that changes nothing here redraws nothing
  #controller;
  #restUntil = 0;
  #timer;
  follows = true; // whether a commit makes it ask again

  /** `render` takes an answer and returns what to show. `waiting` is the text shown until then. */
  constructor(render, waiting = "Loading…") {
    this.render = render;
    this.waiting = waiting;
    this.root = h("div.panel");
  }

  /** Asks, unless that question has been answered since the last commit. `look` is any other state that it shows. */
  async show(question, values, look = null) {
    const asked = JSON.stringify([question, values, look]);
    const same = asked === this.#asked && !this.#controller?.signal.aborted;
    if (same && (this.#controller || !this.follows || this.#commit === source.commit)) return;
    const again = () => this.root.isConnected && this.show(question, values, look);
    const began = performance.now();
    clearTimeout(this.#timer);
    if (same && began < this.#restUntil) {
      this.#timer = setTimeout(again, this.#restUntil - began);
      return;
    }
    this.#controller?.abort();
    const controller = (this.#controller = new AbortController());
    const commit = source.commit;
    this.#asked = asked;
    if (!same) this.root.setAttribute("aria-busy", "true");
    if (!this.#answer) fill(this.root, loading(this.waiting));
    try {
      const answer = await ask(question, values, controller);
      const text = asked + JSON.stringify(answer);
      if (text !== this.#answer) this.put(await this.render(answer), answer.notes);
      this.#answer = text;
    } catch (error) {
      if (controller.signal.aborted) return;
      this.#answer = null;
      this.put(failure(error.message, () => this.forget().show(question, values, look)));
    }
    if (controller !== this.#controller) return;
    [this.#controller, this.#commit] = [null, commit];
    this.root.removeAttribute("aria-busy");
    this.#restUntil = performance.now() + REST * (performance.now() - began);
    again(); // there may have been a commit meanwhile
  }

  get busy() {
    return this.root.hasAttribute("aria-busy");
  }

  /** Keeps the keyboard on the element with the same `data-key`. */
  put(content, notes = []) {
    const key = this.root.contains(document.activeElement) && document.activeElement.dataset.key;
    const parts = [notes.map((note) => h("p.notice", note)), content].flat(Infinity);
    if (parts.length !== this.root.childNodes.length || parts.some((part, n) => part !== this.root.childNodes[n])) {
      fill(this.root, parts);
    }
    this.#answer &&= " "; // whatever comes next differs from what is shown
    if (key) this.root.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  }

  /** Stops asking, and makes the next `show` ask again. */
  forget() {
    clearTimeout(this.#timer);
    this.#controller?.abort();
    this.#asked = this.#controller = null;
    this.root.removeAttribute("aria-busy");
    return this;
  }
}
