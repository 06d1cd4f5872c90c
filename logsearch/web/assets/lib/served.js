// Asks `logsearch serve`, and notices its index's commits.
import { query } from "./address.js";
import { h } from "./dom.js";

const LOOK_EVERY = 2000; // milliseconds
const LOOK_AGAIN_AFTER = 10000; // when the server does not answer

export async function served() {
  const token = new URLSearchParams(location.search).get("token");

  async function ask(question, values, signal) {
    let response;
    try {
      response = await fetch(`api/${question}?${query({ ...values, token })}`, { signal });
    } catch (error) {
      if (signal?.aborted) throw error;
      throw new Error("The server does not answer. Are `logsearch serve` and your tunnel still running?");
    }
    if (response.ok) return response.json();
    const isJson = response.headers.get("content-type") === "application/json";
    throw new Error(isJson ? (await response.json()).error : await response.text());
  }

  const server = {
    live: true,
    ask,
    ...(await ask("index", {}).catch(() => ({ name: "" }))),

    library() {
      const integrity = document.querySelector("meta[name=chart-library]").content;
      return new Promise((onload, fail) => {
        const onerror = () => fail(new Error("The chart library did not load."));
        document.head.append(h("script", { src: `plotly.js?${query({ token })}`, integrity, onload, onerror }));
      });
    },

    /** Calls `listener` after each look that finds a new commit, or the server gone or back. */
    watch(listener) {
      async function look() {
        if (!document.hidden) {
          const before = [server.commit, server.trouble];
          Object.assign(server, { trouble: null }, await ask("index", {}).catch(({ message }) => ({ trouble: message })));
          if (server.commit !== before[0] || server.trouble !== before[1]) listener();
        }
        setTimeout(look, server.trouble ? LOOK_AGAIN_AFTER : LOOK_EVERY);
      }
      setTimeout(look, LOOK_EVERY);
    },
    trouble: null,
  };
  return server;
}
