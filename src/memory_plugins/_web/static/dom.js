// Elements are built from nodes and never from markup, so stored text stays text.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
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
  const old = new Map([...list.children].map((node) => [drawnFrom.get(node), node]));
  const nodes = items.map((item) => {
    const key = JSON.stringify(item);
    const node = old.get(key) ?? draw(item);
    old.delete(key);
    drawnFrom.set(node, key);
    return node;
  });
  old.forEach((node) => node.remove());
  nodes.forEach((node, place) => {
    if (list.children[place] !== node) list.insertBefore(node, list.children[place] ?? null);
  });
}

/** Write `text` in a notice or status, or hide it if there is none. */
export function say(node, text) {
  node.hidden = !text;
  if (text && node.textContent !== text) node.textContent = text;
}

let toastTimer;

export function toast(text) {
  say($("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say($("toast"), ""), 6000);
}

export function showPane(name) {
  document.body.dataset.pane = name;
  for (const button of document.querySelectorAll(".panes button")) {
    button.ariaPressed = button.dataset.pane === name;
  }
}

export const plural = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

export function when(at) {
  const date = new Date(at);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], today ? { timeStyle: "short" } : { dateStyle: "medium" });
}

export const speaker = (record) => record.name ?? record.role ?? record.kind;

export function meter(value) {
  const bar = h("span");
  bar.style.width = `${value * 100}%`;
  return h(
    "span",
    { class: "meter", title: "Importance" },
    h("span", { class: "unseen" }, "Importance "),
    h("span", { class: "track" }, bar),
    value.toFixed(2),
  );
}

/** The parts of a score that counted most. */
export const reasons = (why) =>
  Object.entries(why)
    .filter(([, part]) => Math.abs(part) >= 0.005)
    .sort((one, other) => other[1] - one[1])
    .slice(0, 3)
    .map(([name, part]) => `${name} ${part.toFixed(2)}`)
    .join(" · ");
