// Elements are built from nodes and never from markup, so stored text stays text.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const drawnFrom = new WeakMap();

/** Show `items` in `list`. Unchanged ones keep their nodes, and so their focus and selection. */
export function show(list, items, draw) {
  const before = [...list.children];
  const old = new Map(before.map((node) => [drawnFrom.get(node), node]));
  const nodes = items.map((item) => {
    const key = JSON.stringify(item);
    const node = old.get(key) ?? draw(item);
    old.delete(key);
    drawnFrom.set(node, key);
    return node;
  });
  const staying = new Set(nodes);
  const focused = before.findIndex((node) => node.contains(document.activeElement));
  before.filter((node) => !staying.has(node)).forEach((node) => node.remove());
  nodes.forEach((node, place) => {
    if (list.children[place] !== node) list.insertBefore(node, list.children[place] ?? null);
  });
  if (focused < 0 || list.contains(document.activeElement)) return;
  const nearest = nodes[focused] ?? nodes.at(-1);
  (nearest?.querySelector("button, a") ?? headingOf(list))?.focus({ preventScroll: true });
}

/** Where the focus goes when what had it is gone. */
export const headingOf = (node) => node.closest("details")?.querySelector("summary");

/** An id that a click copies. Where the page may not use the clipboard, the click selects it. */
export function copyable(label, id) {
  const code = h("code", {}, id);
  async function onclick() {
    getSelection().selectAllChildren(code);
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(id);
    toast(`The ${label} was copied.`);
  }
  return h("button", { class: "quiet id", title: `Copy the ${label}`, onclick }, `${label} `, code);
}

/** Write `text` in a notice or status, or hide it if there is none. */
export function say(node, text) {
  node.hidden = !text;
  if (node.textContent !== (text || "")) node.textContent = text || "";
}

let toastTimer;

export function toast(text) {
  say($("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say($("toast"), ""), 8000);
}

export function showPane(name) {
  document.body.dataset.pane = name;
  for (const button of document.querySelectorAll(".panes button")) {
    button.ariaPressed = button.dataset.pane === name;
  }
}

/** Whether a text has nothing that can be seen. */
export const isBlank = (text) =>
  /^[\s\p{Cc}\p{Cf}\p{Mn}\p{Default_Ignorable_Code_Point}\u2800]*$/u.test(text);

/** Make a function that runs `work` once its calls have paused, as after typing. */
export function debounced(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, 120);
  };
}
