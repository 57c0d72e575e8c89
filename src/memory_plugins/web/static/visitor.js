// The visitor's side: sending, stopping, editing and regenerating, starting anew and resetting.

import { call, stream } from "./api.js";
import { $, h, isBlank, say, show, toast } from "./dom.js";
import { forgetAll, forgetEchoes } from "./forgetting.js";
import { go, onMove, place } from "./place.js";
import { randomId, saved, savedId, savedInTab } from "./saved.js";
import { onServerChange, server } from "./server.js";
import {
  bubble,
  drawMessages,
  drawReasoning,
  drawUsed,
  keepingEnd,
  watchMessages,
} from "./transcript.js";
import { changed, onErase } from "./views.js";

const MAX_MESSAGE_CHARS = 20_000;
const LAST_WAIT_MS = 5000;
const BUTTONS = { Edit: startEditing, Regenerate: regenerate, "Try again": regenerate };

let messages = [];
let refresh;
/** The exchange that is under way. The draft holds both its sides until it ends. */
let live = null;
/** What the last exchange left that is not stored: reasoning, a failure, what was recalled. */
let outcome = {};
/** A message that may or may not have arrived. Sent again, it keeps its id and is stored once. */
let unsure = null;
/** The message that the composer is editing, and what the composer held before. */
let editing = null;
/** Whether an edit is waiting to learn what else it should take back. */
let asking = false;

export function startVisitor() {
  enterConversation();
  onMove(enterConversation);
  refresh = watchMessages(receive);
  $("composer").onsubmit = submit;
  $("message").onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) submit(event);
    if (event.key === "Escape") stopEditing();
  };
  for (const button of $("suggestions").children) {
    button.onclick = () => send({ id: randomId(), content: button.textContent });
  }
  $("stop").onclick = stop;
  $("cancel-edit").onclick = () => {
    stopEditing();
    $("message").focus();
  };
  $("new").onclick = newConversation;
  $("reset").onclick = reset;
  onServerChange(draw);
  onErase(dropWhatWasErased);
  $("no-storage").hidden = saved.lasts("visitor");
  keepTyping();
  draw();
  focusComposer();
}

/** Carry what is being typed over a reload, unless another person has signed in by then. */
function keepTyping() {
  const { signed_in } = server;
  const kept = JSON.parse(savedInTab.get("typing"));
  if (kept?.signed_in === signed_in) {
    ({ editing, unsure } = kept);
    $("editing").hidden = !editing;
    $("message").value = kept.text;
  }
  const keep = () =>
    savedInTab.set(
      "typing",
      JSON.stringify({ signed_in, editing, unsure, text: $("message").value }),
    );
  // A phone may discard a hidden tab without a `pagehide`.
  addEventListener("pagehide", keep);
  document.addEventListener("visibilitychange", keep);
}

/** Each tab has its own conversation. A new tab starts in the one that was last opened. */
function enterConversation() {
  if (!place.conversation) return go({ conversation: savedId("session") }, { replace: true });
  saved.set("session", place.conversation);
  stopEditing();
  leave();
}

function leave() {
  if (live?.record) live.leaving.abort(); // The server finishes the reply by itself.
  live = null;
  setOutcome({});
}

function setOutcome(value, spoken = "") {
  outcome = value;
  $("spoken").textContent = spoken;
  draw();
}

async function dropWhatWasErased() {
  const { id, replaces, failure } = outcome;
  setOutcome({ id, replaces, failure });
  const exchange = live;
  if (exchange?.record && (await refresh()) && live === exchange && !isStored(exchange.id)) {
    stop();
    leave();
  }
}

// On a phone, focus would raise the keyboard over the page.
const focusComposer = () => matchMedia("(pointer: fine)").matches && $("message").focus();

const isStored = (id) => messages.some(({ record }) => record.id === id);

function receive(loaded) {
  messages = loaded;
  if (unsure && isStored(unsure.id)) {
    if ($("message").value === unsure.content) $("message").value = "";
    say($("toast"), null);
    unsure = null;
  }
  if (editing && !isStored(editing.id)) stopEditing();
  const last = messages.at(-1);
  const isAnswered =
    live && isStored(live.id) && ![live.id, live.replaces].includes(last.record.id);
  if (isAnswered && !messages.some(({ answering }) => answering)) giveUpSoon(live);
  if (!join()) draw();
}

/** A stream can die without an error, so one that should be about to end gets a time limit. */
const giveUpSoon = (exchange) => setTimeout(() => exchange.leaving.abort(), LAST_WAIT_MS);

/** Join a reply that is being written: after a reload or a lost connection, or in another tab. */
function join() {
  const { record } = messages.findLast(({ answering }) => answering) ?? {};
  return record && !live && follow(record, "GET", "chat/reply", { query: { id: record.id } });
}

function draw() {
  const inDraft = messages.findIndex(({ record }) =>
    [live?.id, live?.replaces].includes(record.id),
  );
  const settled = inDraft < 0 ? messages : messages.slice(0, inDraft);
  const lastOwn = settled.findLast(({ from_user }) => from_user);
  const last = settled.at(-1);

  function actionsFor(message) {
    if (live || !lastOwn) return [];
    if (message === lastOwn) return ["Edit"];
    if (message !== last || settled.at(-2) !== lastOwn || !server.model) return [];
    return [message.record.cut_off ? "Try again" : "Regenerate"];
  }

  const dressed = settled.map((message) => ({
    ...message,
    actions: actionsFor(message),
    reasoning: message.record.id === outcome.reply?.id && outcome.reasoning,
  }));
  const { id, used, failure, text } = outcome;
  const left = id === lastOwn?.record.id && id ? { used, failure, text } : {};
  const owed = last && (last.from_user || (left.failure && last.record.id === outcome.replaces));
  const ending = { ...left, unanswered: last?.from_user, model: server.model, id: last?.record.id };
  keepingEnd(() => {
    drawMessages(dressed, BUTTONS);
    if (!live) show($("draft"), owed ? [ending] : [], drawEnding);
    else if (!live.nodes[0].isConnected) $("draft").replaceChildren(...live.nodes);
  });
  $("no-model").hidden = server.model !== null;
  $("send").hidden = Boolean(live);
  $("stop").hidden = !live;
  $("new").disabled = !messages.length;
}

/** Draw what stands in the place of a reply that is not there. */
function drawEnding({ used, failure, text, unanswered, model }) {
  if (!model) {
    const recalled = used && drawUsed(used, "A model would be given");
    recalled?.toggleAttribute("open");
    const note = h("p", { class: "meta" }, "Stored. There is no model to reply.");
    return h("li", { class: "message theirs" }, note, recalled);
  }
  const lead = unanswered ? "No reply yet. Your message was kept. " : "The reply above was kept. ";
  return h(
    "li",
    { class: "message theirs" },
    unanswered && text && bubble(text),
    h(
      "div",
      { class: `notice retry ${failure ? "error" : ""}` },
      h(
        "span",
        { role: "alert" },
        h("strong", {}, unanswered && text ? "Cut off. Your message was kept. " : lead),
        failure,
      ),
      unanswered && h("button", { onclick: () => regenerate() }, "Try again"),
    ),
  );
}

async function submit(event) {
  event.preventDefault();
  const content = $("message").value;
  if (live || asking || isBlank(content)) return;
  const length = [...content].length;
  if (length > MAX_MESSAGE_CHARS) {
    const [has, limit] = [length, MAX_MESSAGE_CHARS].map((count) => count.toLocaleString());
    return toast(`This message has ${has} characters and the limit is ${limit}. Send it in parts.`);
  }
  const [session_id, replaces] = [place.conversation, editing?.id];
  if (replaces) {
    asking = true;
    const agreed = await forgetEchoes(replaces, content, session_id).finally(() => (asking = false));
    if (!agreed || editing?.id !== replaces) return;
  }
  const again =
    unsure?.content === content && unsure.session_id === session_id && unsure.replaces === replaces;
  const message = again ? unsure : { id: randomId(), content, replaces };
  $("message").value = "";
  stopEditing();
  send(message);
}

/** Ask for a reply to the last message, in the place of `reply` if it has one. */
function regenerate(reply) {
  const { id, content } = messages.findLast(({ from_user }) => from_user).record;
  send({ id, content, replaces: reply?.id });
}

async function send(message) {
  if (live) return;
  const body = { ...message, session_id: place.conversation };
  const wasStored = isStored(message.id);
  unsure = null;
  focusComposer();
  const { record, error } = await follow(message, "POST", "chat", { body });
  if (!error || record || wasStored || isStored(message.id)) return;
  if (message.replaces && isStored(message.replaces))
    startEditing({ ...message, id: message.replaces });
  else $("message").value = [message.content, $("message").value].filter(Boolean).join("\n");
  if (error.status < 500) return toast(`Not sent. ${error.message}`);
  unsure = body;
  toast(`Your message may not have arrived. It is safe to send it again. ${error.message}`);
}

/** Show a message and its reply as that is written. Resolves to the exchange, once it has ended. */
async function follow({ id, content, replaces }, method, path, { query, body }) {
  const reasoning = drawReasoning("");
  const reply = h("li", { class: "message theirs writing" }, reasoning, bubble(""));
  const nodes = [h("li", { class: "message mine" }, bubble(content)), reply];
  const exchange = { id, replaces, nodes, isOwn: Boolean(body), leaving: new AbortController() };
  const options = { query: { ...query, rendered: true }, body, signal: exchange.leaving.signal };
  reasoning.hidden = true;
  live = exchange;
  setOutcome({});
  $("transcript").scrollTop = $("transcript").scrollHeight;
  try {
    for await (const item of stream(method, path, options)) {
      if (item.event === "stored" && item.record.id === id) {
        exchange.record = item.record;
        if (exchange.stopped) stop();
        if (exchange.isOwn) changed({ erased: Boolean(replaces) });
      } else if (item.event === "stored") exchange.reply = item.record;
      else if (item.event === "recalled") exchange.used = item.used;
      else if (item.event === "failed") exchange.failure = item.detail;
      else if (item.event === "draft") {
        Object.assign(exchange, { text: item.text, reasoning: item.reasoning });
        keepingEnd(() => {
          reasoning.hidden = !item.reasoning;
          reasoning.lastChild.textContent = item.reasoning;
          reply.lastChild.replaceWith(bubble(item.text, item.text ? item.rendered : null));
        });
      }
    }
  } catch (error) {
    Object.assign(exchange, { error, failure: error.message });
  }
  if (live === exchange) await finish(exchange);
  if (exchange.isOwn && exchange.error) join();
  return exchange;
}

async function finish(exchange) {
  const { record, reply, nodes } = exchange;
  const spoken = reply && `${nodes[1].lastChild.innerText}${reply.cut_off ? " (cut off)" : ""}`;
  // If the server has gone, this is all that shows that the message was stored.
  if (record && !isStored(record.id)) messages = [...messages, { record, from_user: true }];
  await (exchange.isOwn ? changed() : refresh());
  if (live !== exchange) return;
  live = null;
  setOutcome(exchange, spoken);
  if (document.activeElement === document.body) focusComposer();
}

async function stop() {
  if (!live) return;
  live.stopped = true;
  // Until the message is stored, the server has nothing to stop.
  const exchange = live;
  if (exchange.record) await call("POST", "chat/stop", {}, { id: exchange.id });
  giveUpSoon(exchange);
}

function startEditing({ id, content }) {
  editing = { id, before: editing?.before ?? $("message").value };
  $("editing").hidden = false;
  $("message").value = content;
  $("message").focus();
}

function stopEditing() {
  if (editing) $("message").value = editing.before;
  editing = null;
  $("editing").hidden = true;
}

function startConversation(options) {
  go({ conversation: randomId() }, options);
  focusComposer();
}

async function newConversation() {
  const session_id = place.conversation;
  startConversation();
  // A summary that fails stays pending, and the panel says why.
  await Promise.allSettled([call("POST", "end-session", {}, { session_id })]);
  changed();
}

async function reset() {
  const deleted = await forgetAll({
    title: "Reset chat and memory?",
    lead: "This deletes your conversations and all that the agent remembers of you.",
    owner: {},
    done: "Your chat and memory were deleted.",
  });
  if (!deleted) return;
  stop();
  startConversation({ replace: true });
}
