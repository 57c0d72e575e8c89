// The operator's side: choosing any user or shared memory, exporting it and forgetting it.

import { rating } from "./analysis.js";
import { get, request } from "./api.js";
import { $, copyable, debounced, h, say, show, showPane } from "./dom.js";
import { forgetAll } from "./forgetting.js";
import { go, linkTo, onMove, owner, place } from "./place.js";
import { drawMessages, watchMessages } from "./transcript.js";
import { view } from "./views.js";
import { excerpt, speaker } from "./wording.js";

const PAGE = 20;

export function startOperator() {
  const refreshUsers = pagedList(
    "users",
    (limit) => get("users", { query: $("find-user").value.trim(), limit }),
    (user) => drawLink({ user }, user),
  );
  const refreshHits = pagedList("hits", loadHits, drawHit);
  pagedList("analyses", loadAnalyses, drawAnalysis);
  pagedList(
    "shared-names",
    () => get("shared"),
    (shared) => drawLink({ shared }, shared),
  );
  watchMessages(drawMessages);
  $("find-user").oninput = debounced(refreshUsers);
  $("find-words").oninput = debounced(refreshHits);
  $("people").onclick = ({ target }) => target.closest("a") && showChosenPane(target.closest("a"));
  $("export").onclick = exportUser;
  $("forget-all").onclick = forgetOwner;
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

function loadHits(top_k) {
  const query = $("find-words").value.trim();
  $("hits").hidden = !query;
  if (!query) return [];
  return get("search", { query, top_k }).then((hits) =>
    hits.map(({ record, passage }) => ({ record, passage, query })),
  );
}

function drawHit({ record, passage, query }) {
  const { id, user_id, shared, session_id } = record;
  const to = { user: user_id, ...(session_id && { conversation: session_id }) };
  const row = drawLink(
    shared ? { shared } : to,
    user_id,
    h("bdi", { class: "meta who" }, speaker(record)),
    h("span", { class: "text meta words" }, excerpt(passage, query)),
  );
  row.append(copyable("user id", user_id), copyable("record id", id));
  return row;
}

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
    none: `No such ${place.shared ? "shared memory" : "user"}: nothing is stored for “${name}”.`,
    owner: owner(),
    done: "It was all deleted.",
  });
  if (!forgotten) return;
  go({}, { replace: true });
  showPane("people");
}
