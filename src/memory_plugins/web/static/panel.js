// The Agent Memory panel: the profile, then facts, summaries and turns, listed or searched.

import { call, get } from "./api.js";
import { $, debounced, h, isBlank, say, show, toast } from "./dom.js";
import { owner, ownerOf, place } from "./place.js";
import { openRecord } from "./record.js";
import { onServerChange, server } from "./server.js";
import { changed, dropCopies, repeat, view } from "./views.js";
import {
  STATEMENTS,
  badges,
  excerpt,
  hasEnded,
  plural,
  reasons,
  sentence,
  speaker,
  time,
} from "./wording.js";

const GROUPS = {
  fact: ["Facts", "Lasting details, such as an order or a preference, appear here."],
  lesson: ["Lessons", "What worked after a tool call had failed."],
  shared: ["Shared with everyone", "Nothing is shared."],
  summary: ["Summaries", "Written as a conversation grows, and when it ends."],
  turn: ["Turns", "Every message is stored here first."],
};
const TASKS = { facts: "Learning facts", summary: "Summarising", analysis: "Analysing" };
const PAGE = 50;
const LEARNING_POLL_MS = 700;
const DAY_MS = 86_400_000;

/** How many records each group shows, for the groups that have been extended. */
let limits = {};
let shown = null;
let refresh;

export function startPanel() {
  $("groups").append(...Object.keys(GROUPS).map(drawGroup));
  refresh = view({ subject: owner, load, draw, report });
  draw(null);
  const refreshSoon = debounced(refresh);
  for (const id of ["query", "least", "ahead"]) {
    $(id).addEventListener("input", () => {
      limits = {};
      $("least-value").value = $("least").valueAsNumber.toFixed(2);
      refreshSoon();
    });
  }
  $("add-known").onsubmit = adding({ pinned: true });
  $("share")?.addEventListener("submit", adding({}));
  onServerChange(() => draw(shown));
  repeat(LEARNING_POLL_MS, () => server.model && shown?.pending && !shown.failed[0] && refresh());
}

function drawGroup(name) {
  const [title] = GROUPS[name];
  const extend = () => {
    limits[name] = (limits[name] ?? PAGE) + PAGE;
    refresh();
  };
  return h(
    "details",
    { id: `${name}-group`, class: `group ${name}`, open: true },
    h("summary", { class: "label" }, title, h("span", { class: "count", id: `${name}-count` })),
    h("ul", { id: `${name}-list`, "aria-label": title }),
    h("button", { id: `${name}-more`, class: "more", onclick: extend }, "Show more"),
  );
}

async function load() {
  const whose = owner();
  if (!whose) return null;
  const query = $("query").value.trim();
  const least = $("least").valueAsNumber;
  const days = $("ahead").valueAsNumber;
  const filtered = Boolean(query || least);
  const wanted = {
    ...whose,
    ...(query && { query }),
    // A card rounds its importance, and must stay while the slider is at the number that it shows.
    min_importance: Math.max(least - 0.005, 0),
    days_ahead: days,
  };
  const first = get("memory", { ...wanted, limit: PAGE });
  const listOf = async (name) => {
    const extended = { ...wanted, limit: limits[name], ...(name !== "shared" && { kind: name }) };
    const page = await (limits[name] ? get("memory", extended) : first);
    return name === "shared"
      ? { items: page.shared, matches: page.shared_matches }
      : {
          items: page.records.filter((it) => it.record.kind === name),
          matches: page.matches[name],
        };
  };
  const [{ counts, pending, failed, best }, profile, ...lists] = await Promise.all([
    first,
    filtered || whose.shared ? null : call("POST", "profile", whose),
    ...Object.keys(GROUPS).map(listOf),
  ]);
  return { counts, pending, failed, profile, lists, days, filtered, query, best };
}

const totalOf = (memory) => Object.values(memory?.counts ?? {}).reduce((sum, n) => sum + n, 0);

function draw(memory) {
  if (memory && totalOf(memory) < totalOf(shown)) dropCopies();
  if (!memory) limits = {};
  const isNewSearch = memory && memory.query !== shown?.query;
  shown = memory;
  $("total").textContent = totalOf(memory) ? totalOf(memory).toLocaleString() : "";
  $("profile").hidden = !memory?.profile;
  show($("profile-list"), memory?.profile?.hits ?? [], drawKnown);
  Object.keys(GROUPS).forEach((name, index) => {
    const { items = [], matches = 0 } = memory?.lists[index] ?? {};
    const all = memory?.counts[name] ?? matches;
    const optional = ["shared", "lesson"].includes(name) || (place.shared && name !== "fact");
    $(`${name}-group`).hidden = !memory || Boolean(optional && !all);
    $(`${name}-count`).textContent =
      (matches < all ? `${matches.toLocaleString()} of ` : "") + all.toLocaleString();
    $(`${name}-list`).dataset.empty = all && memory.filtered ? "None match." : hintFor(name);
    $(`${name}-more`).hidden = items.length >= matches;
    const now = Date.now() + memory?.days * DAY_MS;
    const dated = items.map((item) => ({
      ...item,
      ended: hasEnded(item.record, now),
      query: memory.query,
      best: name !== "shared" && item.record.id === memory.best,
    }));
    show($(`${name}-list`), dated, (item) => drawCard(item, now));
  });
  drawStatus(memory);
  if (isNewSearch) revealBest();
}

function revealBest() {
  const card = $("groups").querySelector(".best");
  $("groups").scrollTop = 0;
  if (!card) return;
  card.closest("details").open = true;
  card.scrollIntoView({ block: "center" });
}

function hintFor(name) {
  if (place.shared) return "Nothing is shared under this name yet.";
  return name === "fact" && !server.model ? "Extracting facts needs a model." : GROUPS[name][1];
}

function drawStatus(memory) {
  if (!memory) return setStatus("busy", owner() && "Loading");
  const [failure] = memory.failed;
  if (memory.days) setStatus("busy", `Preview: in ${plural(memory.days, "day")}`);
  else if (failure) setStatus("bad", "Learning failed");
  else if (!memory.pending) setStatus("good", "Up to date");
  else if (server.model) setStatus("busy", "Learning");
  else setStatus("off", `${plural(memory.pending, "task")} waiting`);
  const task = TASKS[failure?.task] ?? "Learning";
  say(
    $("failures"),
    failure && `${task} failed and will be tried again. Nothing was lost. ${failure.reason}`,
  );
}

function report(message) {
  if (message || !shown) say($("failures"), message);
  if (message) setStatus("bad", shown ? "Not up to date" : "Not loaded");
}

function setStatus(state, text) {
  $("learning").dataset.state = state;
  say($("learning"), text);
}

function drawKnown({ record, passage, why }) {
  const takeOut = async () => {
    await call("POST", "set-in-profile", ownerOf(record), { id: record.id, shown: false, passage });
    changed();
    toast("It is out of the profile, but still remembered. Open its record to put it back.");
  };
  return h(
    "li",
    {},
    h(
      "button",
      { class: "known", onclick: () => openRecord(record) },
      h("span", { class: "text words" }, passage),
      badges(record, why),
    ),
    !record.shared &&
      h(
        "button",
        { class: "small", "aria-description": passage.slice(0, 200), onclick: takeOut },
        "Take out",
      ),
  );
}

/** Make the handler of a form whose one field is stored as a fact with these other `fields`. */
const adding = (fields) => async (event) => {
  event.preventDefault();
  const [input] = event.target.elements;
  const content = input.value;
  if (isBlank(content)) return;
  input.value = "";
  try {
    await call("POST", "facts", owner(), { content, ...fields });
  } catch (error) {
    input.value ||= content;
    throw error;
  }
  changed();
};

function drawCard({ record, importance, why, passage, statements, ended, query, best }, now) {
  const because = sentence(reasons(why ?? {}));
  const found = new Set(statements.filter(({ sure }) => sure).map(({ kind }) => STATEMENTS[kind]));
  return h(
    "li",
    {},
    h(
      "button",
      {
        class: `card ${ended ? "ended" : ""} ${best ? "best" : ""}`,
        "data-id": record.id,
        onclick: () => openRecord(record),
      },
      h("span", { class: "text words" }, excerpt(record.content, query, passage)),
      h(
        "span",
        { class: "meta marks" },
        best && h("span", { class: "badge" }, "Best match"),
        badges(record, {}, now),
        [...found].map((kind) => h("span", { class: "badge read" }, kind)),
        h(
          "span",
          { class: "grow" },
          record.kind === "turn" && [h("bdi", { class: "who" }, speaker(record)), " · "],
          because || time(record.at),
        ),
        meter(importance),
      ),
    ),
  );
}

function meter(value) {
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
