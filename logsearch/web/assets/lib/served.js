// Asks `logsearch serve`, and notices its index's commits.
import { query } from "./address.js";
import { h } from "./dom.js";

const LOOK_EVERY = 2000; // milliseconds
const GONE = "The server does not answer. Are `logsearch serve` and your tunnel still running?";

export async function served() {
  const token = new URLSearchParams(location.search).get("token");
  let missed = false; // whether a request has failed to arrive since the last look that did

  async function ask(question, values, signal) {
    let response, body;
    try {
      response = await fetch(`api/${question}?${query({ ...values, token })}`, { signal });
      body = await response.text();
    } catch (error) {
      if (signal?.aborted) throw error;
      missed = true;
      throw new Error(GONE);
    }
    if (response.ok) return JSON.parse(body);
    const isJson = response.headers.get("content-type") === "application/json";
    throw new Error(isJson ? JSON.parse(body).error : body);
  }

  const server = {
    live: true,
    ask,
    ...(await ask("index", {}).catch(() => ({ name: "" }))),

    library() {
      const integrity = document.querySelector("meta[name=chart-library]").content;
      return new Promise((onload, fail) => {
        function onerror() {
          missed = true;
          fail(new Error("The chart library did not load."));
        }
        document.head.append(h("script", { src: `plotly.js?${query({ token })}`, integrity, onload, onerror }));
      });
    },

    /** Calls `listener` after each look that finds a new commit, or the server gone or back, and tells if it is back. */
    watch(listener) {
      async function look() {
        if (!document.hidden) {
          const before = [server.commit, server.trouble];
          Object.assign(server, { trouble: null }, await ask("index", {}).catch(({ message }) => ({ trouble: message })));
          const back = !server.trouble && (missed || Boolean(before[1]));
          if (back) missed = false;
          if (back || server.commit !== before[0] || server.trouble !== before[1]) listener(back);
        }
        setTimeout(look, LOOK_EVERY);
      }
      setTimeout(look, LOOK_EVERY);
    },
    trouble: null,
  };
  return server;
}
