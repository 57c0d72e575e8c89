// A conversation's messages, each reply with the memories that it used.

import { get } from "./api.js";
import { $, h, say, show } from "./dom.js";
import { operating, owner, place } from "./place.js";
import { openRecord } from "./record.js";
import { view } from "./views.js";
import { badges, plural, reasons, sentence, speaker, time } from "./wording.js";

const PAGE = 50;
const HEADINGS = { h1: "h3", h2: "h4", h3: "h5", h4: "h6", h5: "h6" }; // The page has the first two.

/** Keep `draw` supplied with the open conversation's messages. Returns the view's refresh. */
export function watchMessages(draw) {
  let limit = PAGE;
  const refresh = view({
    subject: () => place,
    load: () =>
      place.conversation && owner()
        ? get("chat", { ...owner(), session_id: place.conversation, limit, rendered: true })
        : [],
    report: (message) => say($("chat-problem"), $("offline").hidden && message),
    draw(loaded) {
      if (!loaded) limit = PAGE;
      $("transcript").ariaBusy = !loaded;
      $("earlier").hidden = !loaded || loaded.length < limit;
      $("analyse").disabled = $("forget-conversation").disabled = !loaded?.length;
      draw(loaded ?? []);
    },
  });
  $("earlier").onclick = async () => {
    const box = $("transcript");
    const fromEnd = box.scrollHeight - box.scrollTop;
    limit += PAGE;
    await refresh();
    box.scrollTop = box.scrollHeight - fromEnd;
  };
  return refresh;
}

/** `buttons` maps the labels in a message's `actions` to their handlers. */
export function drawMessages(messages, buttons) {
  keepingEnd(() => show($("messages"), messages, (message) => drawMessage(message, buttons)));
}

/** Make a change, and follow the end of the transcript unless the reader has scrolled away. */
export function keepingEnd(change) {
  const box = $("transcript");
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 80;
  change();
  if (atEnd) box.scrollTop = box.scrollHeight;
}

/** `rendered` is the server's reading of the text as Markdown. Without it the text is plain. */
export const bubble = (text, rendered) =>
  rendered
    ? h(
        "div",
        { class: "bubble markdown" },
        rendered.map((node) => drawNode(node, "auto")),
      )
    : h("p", { class: "bubble words" }, text);

function drawNode(node, dir) {
  if (typeof node === "string") return node;
  const { tag, attributes, children } = node;
  const link = tag === "a" && {
    target: /^http/i.test(attributes.href) && "_blank",
    rel: "noopener noreferrer",
    title: attributes.href,
  };
  const scrolls = (tag === "pre" || tag === "table") && { tabindex: 0 };
  return h(
    HEADINGS[tag] ?? tag,
    { ...attributes, ...link, ...scrolls, dir },
    children.map((child) => drawNode(child)),
  );
}

export const drawReasoning = (text) =>
  h(
    "details",
    { class: "reasoning" },
    h("summary", {}, "Reasoning (not stored)"),
    h("p", { class: "words" }, text),
  );

function drawMessage(message, buttons) {
  const { record, from_user, used, rendered, reasoning, actions = [] } = message;
  const who = from_user && !operating ? "You" : speaker(record);
  return h(
    "li",
    { class: `message ${from_user ? "mine" : "theirs"}` },
    reasoning && drawReasoning(reasoning),
    bubble(record.content, rendered),
    h(
      "div",
      { class: "meta marks" },
      h("span", {}, h("bdi", { class: "who" }, who), " · ", time(record.at)),
      record.cut_off && h("span", { class: "badge warning" }, "Cut off"),
      actions.map((label) =>
        h("button", { class: "small", onclick: () => buttons[label](record) }, label),
      ),
    ),
    used && drawUsed(used, "Used"),
  );
}

export function drawUsed(used, verb) {
  if (!used.length) return h("p", { class: "meta" }, `${verb} no memories`);
  const ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
  const items = used.map((memory) => h("li", {}, drawMemory(memory)));
  return h(
    "details",
    { class: "used", ontoggle },
    h("summary", {}, `${verb} ${plural(used.length, "memory", "memories")}`),
    h("ul", {}, items),
  );
}

function drawMemory({ record, passage, why }) {
  if (!record) return h("p", { class: "meta" }, "A memory that has since been forgotten");
  return h(
    "button",
    { class: `card ${record.kind}`, onclick: () => openRecord(record) },
    h("span", { class: "text words" }, passage.slice(0, 2000)),
    h(
      "span",
      { class: "meta marks" },
      h("bdi", { class: "kind" }, speaker(record)),
      badges(record, why),
      h("span", { class: "grow" }, sentence(reasons(why)) || "Background on this user"),
    ),
  );
}
