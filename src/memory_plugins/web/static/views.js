// Keeping all that is on show true to the store, in this tab and in the browser's others.

import { onMove } from "./place.js";

const views = new Set();
const tabs = new BroadcastChannel("memory-plugins");

/**
 * Make a part of the page that loads itself, and return the function that refreshes it and
 * resolves to whether that succeeded.
 *
 * `subject` returns what the part is about. When that changes, `draw(null)` empties the part at
 * once and answers about the old subject are dropped, so nothing shows under the wrong name.
 * `report` gets the message of each failure, and null after each success. The part ends with
 * `signal`.
 */
export function view({ subject = () => null, load, draw, report = () => {}, signal }) {
  let shown = JSON.stringify(subject());
  let started = 0;
  let settled = 0;

  const hasMoved = () => shown !== JSON.stringify(subject());

  async function refresh() {
    if (hasMoved()) {
      shown = JSON.stringify(subject());
      settled = started;
      draw(null);
      report(null);
    }
    const turn = ++started;
    const [{ value, reason }] = await Promise.allSettled([load()]);
    if (turn > settled && !signal?.aborted) {
      settled = turn;
      report(reason?.message ?? null);
      if (!reason) draw(value);
    }
    return !reason;
  }

  onMove(() => !signal?.aborted && hasMoved() && refresh());
  views.add(refresh);
  signal?.addEventListener("abort", () => views.delete(refresh));
  return refresh;
}

export const refreshAll = () => Promise.all([...views].map((refresh) => refresh()));

/** Tell the parts that keep text of their own, such as a model's reasoning, to drop it. */
export const dropCopies = () => dispatchEvent(new Event("erased"));

export const onErase = (listener) => addEventListener("erased", listener);

function catchUp({ erased }) {
  if (erased) dropCopies();
  return refreshAll();
}

/** Say that this tab has changed memory. `erased` means that text was forgotten or replaced. */
export function changed({ erased = false } = {}) {
  tabs.postMessage({ erased });
  return catchUp({ erased });
}

tabs.onmessage = ({ data }) => catchUp(data);

/** Run `step` for as long as the page is open, with a pause after each run. */
export async function repeat(milliseconds, step) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (!document.hidden) await step();
  }
}
