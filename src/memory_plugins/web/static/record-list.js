// A list of records inside a dialog, drawn a page at a time.

import { h } from "./dom.js";
import { speaker, time, when } from "./wording.js";

const PAGE = 20;

export function recordList(title, records, action) {
  const list = h("ul", { class: "related", "aria-label": title });
  const more = h("button", { class: "more", onclick: extend });

  function extend() {
    const drawn = list.children.length;
    list.append(...records.slice(drawn, drawn + PAGE).map((record) => draw(record, action)));
    more.hidden = list.children.length === records.length;
    more.textContent = `Show more (${records.length - list.children.length} left)`;
  }

  extend();
  return h("div", {}, list, more);
}

function draw(record, action) {
  // An edit's earlier version is dated as its record is, which says nothing of the edit.
  const dated = record.replaced_at ? `until ${when(record.replaced_at)}` : time(record.at);
  return h(
    "li",
    { class: record.kind },
    h(
      "div",
      { class: "grow" },
      h("p", { class: "words" }, record.content),
      h("p", { class: "meta" }, h("bdi", { class: "who" }, speaker(record)), " · ", dated),
    ),
    action?.(record),
  );
}
