// Where answers come from: the server, or the report's own data.
import { embedded } from "./embedded.js";
import { afterClick } from "./mouse.js";
import { served } from "./served.js";

const asking = new Set();

/** Has `live`, `commit`, `name`, `ask(question, values, signal)`, `library()` and `watch(listener)`. */
export const source = {};

export async function start() {
  Object.setPrototypeOf(source, await (document.getElementById("answers") ? embedded() : served()));
}

/** Rejects with an AbortError if `controller` aborts, or the view is left. */
export async function ask(question, values, controller = new AbortController()) {
  asking.add(controller);
  try {
    const answer = await source.ask(question, values, controller.signal);
    await new Promise(afterClick);
    controller.signal.throwIfAborted();
    return answer;
  } finally {
    asking.delete(controller);
  }
}

export function abandonAll() {
  for (const controller of asking) controller.abort();
}
