// The bar above a conversation: choosing another, analysing this one and forgetting it.

import { openAnalysis } from "./analysis.js";
import { get } from "./api.js";
import { $, h, show, toast } from "./dom.js";
import { forget } from "./forgetting.js";
import { go, onMove, operating, owner, place } from "./place.js";
import { view } from "./views.js";
import { plural, when } from "./wording.js";

const PAGE = 50;
const MORE = ""; // No conversation has this id.

let limit = PAGE;
let sessions = [];

export function startConversations() {
  const refresh = view({ subject: owner, load, draw });
  $("session").onchange = () => {
    if ($("session").value !== MORE) return go({ ...place, conversation: $("session").value });
    limit += PAGE;
    $("session").value = place.conversation;
    refresh().then(() => toast(`The list holds ${plural(sessions.length, "conversation")}.`));
  };
  $("analyse").onclick = () => openAnalysis(owner(), place.conversation);
  $("forget-conversation").onclick = forgetConversation;
  onMove(drawPicker);
}

const load = () => (!owner() || place.shared ? [] : get("sessions", { ...owner(), limit }));

function draw(loaded) {
  if (!loaded) limit = PAGE;
  sessions = loaded ?? [];
  drawPicker();
}

function drawPicker() {
  // Going at once would interrupt the other parts, which may be hearing of a move themselves.
  if (!place.conversation && sessions.length) queueMicrotask(openLatest);
  const options = sessions.map(({ session_id, at, turns, opening }) => [
    session_id,
    `${opening} · ${when(at)} · ${plural(turns, "turn")}`,
  ]);
  if (place.conversation && !options.some(([id]) => id === place.conversation)) {
    options.unshift([place.conversation, operating ? place.conversation : "This conversation"]);
  }
  if (sessions.length >= limit) options.push([MORE, "List earlier conversations…"]);
  $("session").hidden = !sessions.length;
  show($("session"), options, ([value, text]) => h("option", { value }, text));
  if ($("session").value !== place.conversation) $("session").value = place.conversation;
}

function openLatest() {
  if (place.conversation || !sessions.length) return;
  go({ ...place, conversation: sessions[0].session_id }, { replace: true });
}

async function forgetConversation() {
  const session_id = place.conversation;
  const forgotten = await forget({
    title: "Forget this conversation?",
    lead: "Its messages are deleted, with what was learned from them.",
    owner: owner(),
    selector: { session_id },
  });
  if (!forgotten) return;
  sessions = sessions.filter((session) => session.session_id !== session_id);
  if (operating) go({ user: place.user }, { replace: true });
  toast("The conversation was forgotten.");
}
