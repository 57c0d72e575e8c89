// The fields in which a record is edited: its text and, for a fact, its last day.

import { h, isBlank } from "./dom.js";
import { lastDay } from "./wording.js";

function dayOf(record) {
  if (!record.valid_until) return "";
  const day = lastDay(record);
  return new Date(day - day.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

export function recordEditor(oninput) {
  const text = h("textarea", { "aria-label": "Text", dir: "auto", oninput });
  const until = h("input", { type: "date", max: "9998-12-31", oninput: dated });
  const noEnd = h("button", { class: "small", onclick: clear }, "No end");
  const end = h("div", { class: "until" }, h("label", {}, "True until", until), noEnd);
  /** What the record held when the edit began, as it was stored and as the fields give it back. */
  let base = { was: "", text: "", until: "" };

  const changes = () => ({
    ...(text.value !== base.text && { content: text.value }),
    ...(until.value !== base.until && {
      valid_until: until.value ? new Date(`${until.value}T24:00`).toISOString() : null,
    }),
  });
  const isEdited = () => until.validity.badInput || Object.keys(changes()).length > 0;

  function dated() {
    noEnd.hidden = !until.value;
    oninput();
  }

  function clear() {
    until.value = "";
    until.focus();
    dated();
  }

  /** Take `record` for what the edit began from. A field that was not edited follows it. */
  function rebase(record, edited = changes()) {
    // A textarea makes its line endings uniform.
    const uniform = record.content.replace(/\r\n?/g, "\n");
    base = { was: record.content, text: uniform, until: dayOf(record) };
    if (!("content" in edited)) text.value = base.text;
    if (!("valid_until" in edited) && until.value !== base.until) until.value = base.until;
    text.readOnly = Boolean(record.superseded_by) && !isEdited();
    noEnd.hidden = !until.value;
    end.hidden = record.kind !== "fact" || text.readOnly;
  }

  return {
    nodes: [text, end],
    isEdited,
    rebase,
    show: (record) => rebase(record, {}),
    canSave: () => until.validity.valid && isEdited() && !isBlank(text.value),
    edit: () => ({ ...changes(), was: base.was }),
    focus: () => text.focus(),
  };
}
