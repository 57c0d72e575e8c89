// A conversation's messages, each reply with the memories that it used.

import { call, viewing } from "./api.js";
import { $, h, plural, reasons, show, speaker, when } from "./dom.js";
import { openRecord } from "./record.js";

export const loadMessages = () =>
  viewing.sessionId ? call("GET", "chat", { session_id: viewing.sessionId }) : [];

export function drawMessages(messages) {
  keepingEnd(() => show($("messages"), messages, drawMessage));
  $("analyse").disabled = !messages.length;
}

/** Make a change, and follow the end of the transcript unless the reader has scrolled away. */
export function keepingEnd(change) {
  const box = $("transcript");
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 80;
  change();
  if (atEnd) box.scrollTop = box.scrollHeight;
}

export const bubble = (side, text, ...more) =>
  h("li", { class: `message ${side}` }, h("p", { class: "bubble", dir: "auto" }, text), ...more);

function drawMessage({ record, from_user, used }) {
  const who = from_user && !viewing.userId ? "You" : speaker(record);
  return bubble(
    from_user ? "mine" : "theirs",
    record.content,
    h("p", { class: "meta" }, h("span", { class: "who" }, who), ` · ${when(record.at)}`),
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

function drawMemory({ record, score, why }) {
  if (!record) return h("p", { class: "meta" }, "A memory that has since been forgotten");
  const rule = record.pinned ? "pinned" : record.kind === "fact" && "included as a known fact";
  const because = [rule, reasons(why), record.superseded_by && "since replaced"].filter(Boolean);
  return h(
    "button",
    { class: `card ${record.kind}`, onclick: () => openRecord(record) },
    h("span", { class: "text", dir: "auto" }, record.content),
    h(
      "span",
      { class: "meta" },
      h("span", { class: "kind" }, speaker(record)),
      h("span", { class: "grow" }, because.join(" · ")),
      score >= 0.005 && h("span", { class: "score" }, `Score ${score.toFixed(2)}`),
    ),
  );
}
