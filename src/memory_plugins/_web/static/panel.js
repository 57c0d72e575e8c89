// The Agent Memory panel: facts, summaries and turns, listed or searched.

import { call, changed, onChange, refresher, viewing } from "./api.js";
import { $, h, meter, plural, reasons, say, show, speaker, when } from "./dom.js";
import { openRecord } from "./record.js";

const TITLES = { fact: "Facts", summary: "Summaries", turn: "Turns" };
const HINTS = {
  fact: "Lasting details, such as an order or a preference, appear here as they are learned.",
  summary: "Written as a conversation grows, and when it ends.",
  turn: "Every message is stored here first.",
};
const NOTHING = { records: [], counts: {}, pending: 0, failed: [] };
const LEARNING_POLL_MS = 700;
const IDLE_POLL_MS = 4000;

let hasModel;
let operating;
let overview = NOTHING;

export async function startPanel(server, operator) {
  operating = operator;
  hasModel = Boolean(server.model);
  $("groups").append(
    ...Object.entries(TITLES).map(([kind, title]) =>
      h(
        "details",
        { class: `group ${kind}`, open: true },
        h("summary", { class: "label" }, title, h("span", { class: "count", id: `${kind}-count` })),
        h("ul", { id: `${kind}-list`, "aria-label": title }),
      ),
    ),
  );
  for (const id of ["query", "least", "ahead"]) $(id).addEventListener("input", refresh);
  onChange(refresh);
  await refresh();
  watch();
}

const loadOverview = (fields) =>
  operating && !viewing.userId ? NOTHING : call("GET", "memory", fields);

async function load() {
  const query = $("query").value.trim();
  const least = $("least").valueAsNumber;
  const days = $("ahead").valueAsNumber;
  const listed = await loadOverview({
    min_importance: least,
    days_ahead: days,
    ...(query && { query }),
  });
  return { listed, least, days, filtered: Boolean(query || least) };
}

const refresh = refresher(load, ({ listed, least, days, filtered }) => {
  overview = listed;
  $("least-value").value = least.toFixed(2);
  $("total").textContent = Object.values(listed.counts).reduce((sum, n) => sum + n, 0) || "";
  for (const kind in TITLES) {
    const items = listed.records.filter(({ record }) => record.kind === kind);
    const all = listed.counts[kind] ?? 0;
    $(`${kind}-count`).textContent = items.length < all ? `${items.length} of ${all}` : all;
    const hint = kind === "fact" && !hasModel ? "Extracting facts needs a model." : HINTS[kind];
    $(`${kind}-list`).dataset.empty = all && filtered ? "None match." : hint;
    show($(`${kind}-list`), items, drawCard);
  }
  drawStatus(days);
});

function drawStatus(days) {
  const [failure] = overview.failed;
  if (days) setStatus("busy", `Preview: in ${plural(days, "day")}`);
  else if (failure) setStatus("bad", "Learning failed");
  else if (!overview.pending) setStatus("good", "Up to date");
  else if (hasModel) setStatus("busy", "Learning");
  else setStatus("off", `${plural(overview.pending, "task")} waiting`);
  say(
    $("failures"),
    failure &&
      `Learning (${failure.task}) failed and will be tried again. Nothing was lost. ${failure.reason}`,
  );
}

function setStatus(state, text) {
  $("learning").dataset.state = state;
  say($("learning"), text);
}

function drawCard({ record, importance, why }) {
  return h(
    "li",
    {},
    h(
      "button",
      { class: "card", "data-id": record.id, onclick: () => openRecord(record) },
      h("span", { class: "text", dir: "auto" }, record.content),
      h(
        "span",
        { class: "meta" },
        record.pinned && h("span", { class: "kind" }, "Pinned"),
        h(
          "span",
          { class: "grow" },
          record.kind === "turn" && [h("span", { class: "who" }, speaker(record)), " · "],
          why ? reasons(why) : when(record.at),
        ),
        meter(importance),
      ),
    ),
  );
}

/** Learning, other tabs and other programs all change memory without the page's knowing. */
async function watch() {
  for (let waited = 0; ; waited += LEARNING_POLL_MS) {
    await new Promise((resolve) => setTimeout(resolve, LEARNING_POLL_MS));
    const learning = hasModel && overview.pending && !overview.failed.length;
    if (document.hidden || (!learning && waited < IDLE_POLL_MS)) continue;
    waited = 0;
    const before = JSON.stringify(overview.counts);
    await refresh().catch((error) => {
      setStatus("bad", "Not up to date");
      say($("failures"), error.message);
    });
    if (JSON.stringify(overview.counts) !== before) changed();
  }
}
