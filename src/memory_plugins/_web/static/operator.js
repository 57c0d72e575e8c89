// The operator's side: choosing any user and conversation.

import { rating } from "./analysis.js";
import { call, changed, onChange, refresher, viewing } from "./api.js";
import { $, h, plural, show, showPane, when } from "./dom.js";
import { drawMessages, loadMessages } from "./transcript.js";

const MOST_LISTED = 200;

let users = [];

const refreshMessages = refresher(loadMessages, drawMessages);
const refreshAnalyses = refresher(
  () => call("GET", "analyses"),
  (analyses) => {
    show($("analyses"), analyses, drawAnalysis);
    markCurrent();
  },
);

export async function startOperator() {
  showPane("people");
  $("chat-title").textContent = "Conversation";
  $("find-user").oninput = drawUsers;
  $("session").onchange = () => open(viewing.userId, $("session").value);
  onChange(refreshMessages);
  addEventListener("analysed", refreshAnalyses);
  [users] = await Promise.all([call("GET", "users"), refreshAnalyses()]);
  drawUsers();
}

function drawUsers() {
  const wanted = $("find-user").value.toLowerCase();
  const found = users.filter((id) => id.toLowerCase().includes(wanted)).slice(0, MOST_LISTED);
  $("user-count").textContent =
    found.length < users.length ? `${found.length} of ${users.length}` : users.length;
  show($("users"), found, (id) =>
    h(
      "li",
      {},
      h("button", { "data-user": id, onclick: () => open(id) }, h("bdi", { class: "grow" }, id)),
    ),
  );
  markCurrent();
}

function drawAnalysis({ chat_id, metadata: { user_id }, summary, user_frustration }) {
  const attributes = {
    "data-user": user_id,
    "data-session": chat_id,
    onclick: () => open(user_id, chat_id),
  };
  return h(
    "li",
    {},
    h(
      "button",
      attributes,
      h("bdi", { class: "grow" }, user_id),
      rating(user_frustration),
      h("span", { class: "text meta", dir: "auto" }, summary),
    ),
  );
}

function markCurrent() {
  for (const button of $("people").querySelectorAll("button")) {
    const { user, session = viewing.sessionId } = button.dataset;
    button.ariaCurrent = user === viewing.userId && session === viewing.sessionId;
  }
}

async function open(userId, sessionId) {
  Object.assign(viewing, { userId, sessionId });
  const { sessions } = await call("GET", "memory", { limit: MOST_LISTED });
  if (viewing.userId !== userId) return;
  viewing.sessionId ??= sessions[0]?.session_id;
  $("chat-title").textContent = userId;
  $("session").hidden = !sessions.length;
  $("session").replaceChildren(
    ...sessions.map(({ session_id, at, turns, opening }) =>
      h(
        "option",
        { value: session_id, selected: session_id === viewing.sessionId },
        `${when(at)} · ${plural(turns, "turn")} · ${opening}`,
      ),
    ),
  );
  markCurrent();
  showPane("chat");
  changed();
}
