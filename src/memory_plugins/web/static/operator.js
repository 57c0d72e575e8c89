// The operator's side: choosing any user or shared memory, exporting it and forgetting it.

import { rating } from "./analysis.js";
import { call, get, request } from "./api.js";
import { $, debounced, h, isBlank, say, show, showPane } from "./dom.js";
import { forgetAll } from "./forgetting.js";
import { go, linkTo, onMove, owner, place } from "./place.js";
import { drawMessages, watchMessages } from "./transcript.js";
import { changed, view } from "./views.js";

const PAGE = 20;

export function startOperator() {
  const refreshUsers = pagedList(
    "users",
    (limit) => get("users", { query: $("find-user").value.trim(), limit }),
    (user) => drawLink({ user }, user),
  );
  pagedList("analyses", loadAnalyses, drawAnalysis);
  pagedList(
    "shared-names",
    () => get("shared"),
    (shared) => drawLink({ shared }, shared),
  );
  watchMessages(drawMessages);
  $("find-user").oninput = debounced(refreshUsers);
  $("people").onclick = ({ target }) => target.closest("a") && showChosenPane(target.closest("a"));
  $("export").onclick = exportUser;
  $("forget-all").onclick = forgetOwner;
  $("share").onsubmit = share;
  onMove(drawPlace);
  drawPlace();
  showPane(place.user ? "chat" : place.shared ? "memory" : "people");
}

const showChosenPane = (link) => showPane(link.dataset.shared ? "memory" : "chat");

/** Keep a list filled. `load` is asked for one item more than is shown, to learn if there are more. */
function pagedList(id, load, drawItem) {
  let limit = PAGE;
  const refresh = view({
    load: () => load(limit + 1),
    report: (message) => say($(`${id}-problem`), message),
    draw(items) {
      show($(id), items.slice(0, limit), drawItem);
      $(`${id}-more`).hidden = items.length <= limit;
      markCurrent();
    },
  });
  $(`${id}-more`).onclick = () => {
    limit *= 2;
    refresh();
  };
  return refresh;
}

const loadAnalyses = async (top_k) =>
  (await get("analyses", { top_k })).map(({ embedding, ...analysis }) => analysis);

function drawLink(to, name, ...more) {
  const link = h("a", { href: linkTo(to) }, h("bdi", { class: "grow" }, name), ...more);
  Object.assign(link.dataset, to);
  return h("li", {}, link);
}

const drawAnalysis = ({ chat_id, metadata: { user_id }, summary, user_frustration, outdated }) =>
  drawLink(
    { user: user_id, conversation: chat_id },
    user_id,
    outdated && h("span", { class: "badge" }, "Changed since"),
    rating(user_frustration),
    h("span", { class: "text meta words" }, summary),
  );

function markCurrent() {
  for (const link of $("people").querySelectorAll("a")) {
    link.ariaCurrent = Object.entries(link.dataset).every(([part, id]) => place[part] === id);
  }
}

function drawPlace() {
  const name = place.user ?? place.shared;
  $("chat-title").textContent = name ?? "Conversation";
  $("memory-title").textContent = name ?? "Agent Memory";
  $("export").hidden = !place.user;
  $("forget-all").hidden = !name;
  $("forget-all").textContent = place.shared ? "Forget all" : "Forget user";
  $("share").hidden = !place.shared;
  markCurrent();
}

async function exportUser() {
  const { user } = place;
  const file = await (await request("GET", "export", { query: owner() })).blob();
  const href = URL.createObjectURL(file);
  h("a", { href, download: `memory-${user}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // The browser reads it after the click.
}

async function forgetOwner() {
  const name = place.user ?? place.shared;
  const forgotten = await forgetAll({
    title: place.shared ? "Forget this shared memory?" : "Forget this user?",
    lead: `This deletes all that is stored for “${name}”.`,
    owner: owner(),
    done: "It was all deleted.",
  });
  if (!forgotten) return;
  go({}, { replace: true });
  showPane("people");
}

async function share(event) {
  event.preventDefault();
  const content = $("shared-fact").value;
  if (isBlank(content)) return;
  $("shared-fact").value = "";
  try {
    await call("POST", "facts", owner(), { content });
  } catch (error) {
    $("shared-fact").value ||= content;
    throw error;
  }
  changed();
}
