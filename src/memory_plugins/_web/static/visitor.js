// The visitor's side: sending a message, starting anew and resetting.

import {
  call,
  changed,
  onChange,
  randomId,
  refresher,
  saved,
  savedId,
  stream,
  viewing,
} from "./api.js";
import { confirmed } from "./dialogs.js";
import { $, h, toast } from "./dom.js";
import { bubble, drawMessages, drawUsed, keepingEnd, loadMessages } from "./transcript.js";

let hasModel;
let sending = false;
let messages = [];
/** The latest message, and what became of it if that was not a stored reply. */
let latest = {};

// While a reply streams, the draft holds both sides of the exchange.
const refresh = refresher(loadMessages, (loaded) => {
  messages = loaded;
  if (!sending) draw();
});

export async function startVisitor(server) {
  hasModel = Boolean(server.model);
  viewing.sessionId = savedId("session");
  $("no-model").hidden = hasModel;
  $("composer").onsubmit = submit;
  $("message").onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  };
  for (const button of $("suggestions").children) button.onclick = () => send(button.textContent);
  $("new").onclick = newConversation;
  $("reset").onclick = reset;
  onChange(refresh);
  await refresh();
  focusComposer();
}

// On a phone, focus would raise the keyboard over the page.
const focusComposer = () => matchMedia("(pointer: fine)").matches && $("message").focus();

function draw() {
  const last = messages.at(-1);
  const unanswered = last?.from_user ? [last.record] : [];
  keepingEnd(() => {
    drawMessages(messages);
    if (!unanswered.length || $("draft").dataset.after !== last.record.id) {
      $("draft").replaceChildren(...unanswered.map(drawUnanswered));
    }
    $("draft").dataset.after = last?.record.id;
  });
  $("new").disabled = !messages.length;
}

function drawUnanswered(record) {
  const { used, failure } = latest.id === record.id ? latest : {};
  if (!hasModel) {
    const recalled = used && drawUsed(used, "A model would be given");
    recalled?.toggleAttribute("open");
    return h(
      "li",
      { class: "message theirs" },
      h("p", { class: "meta" }, "Stored. There is no model to reply."),
      recalled,
    );
  }
  return h(
    "li",
    { class: `notice retry ${failure ? "error" : ""}` },
    h("span", { role: "alert" }, h("strong", {}, "No reply yet. Your message was kept. "), failure),
    h("button", { onclick: () => send(record.content, record.id) }, "Try again"),
  );
}

function submit(event) {
  event.preventDefault();
  const content = $("message").value;
  if (sending || !content.trim()) return;
  $("message").value = "";
  send(content);
}

function setSending(value) {
  sending = value;
  for (const id of ["send", "new", "reset"]) $(id).disabled = value;
}

async function send(content, id = randomId()) {
  let kept = messages.some(({ record }) => record.id === id);
  const reply = bubble("theirs writing", "");
  latest = { id };
  setSending(true);
  focusComposer();
  $("draft").dataset.after = "";
  $("draft").replaceChildren(kept ? "" : bubble("mine", content), reply);
  $("transcript").scrollTop = $("transcript").scrollHeight;
  try {
    for await (const item of stream("chat", { content, id, session_id: viewing.sessionId })) {
      if (item.event === "stored") {
        kept = true;
        changed();
      }
      if (item.event === "recalled") latest.used = item.used;
      if (item.event === "text") keepingEnd(() => reply.firstChild.append(item.text));
      if (item.event === "failed") latest.failure = item.detail;
    }
    if (!latest.failure) $("spoken").textContent = reply.textContent;
  } catch (error) {
    latest.failure = error.message;
    if (!kept) {
      $("message").value = [content, $("message").value].join("\n").trim();
      toast(`Not sent. ${error.message}`);
    }
  }
  await refresh().catch(() => {}); // The panel says when the server is away.
  setSending(false);
  draw();
}

function startSession() {
  viewing.sessionId = randomId();
  saved.set("session", viewing.sessionId);
  changed();
  focusComposer();
}

async function newConversation() {
  const ended = viewing.sessionId;
  startSession();
  await call("POST", "end-session", { session_id: ended });
  changed();
}

async function reset() {
  const consequence =
    "This deletes your conversations and all that the agent remembers of you. It cannot be undone.";
  if (!(await confirmed("Reset chat and memory?", consequence, "Delete everything"))) return;
  await call("DELETE", "memory");
  startSession();
  toast("Your chat and memory were deleted.");
}
