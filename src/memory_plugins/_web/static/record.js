// One record in a dialog: where it came from, its earlier versions, and what can be done to it.

import { call, changed } from "./api.js";
import { confirmed, openDialog, problem } from "./dialogs.js";
import { h, speaker, when } from "./dom.js";

const TITLES = { fact: "Fact", summary: "Summary", turn: "Turn" };
const FORGETTING = {
  fact: "The fact and its earlier versions are deleted. The turns that it came from stay.",
  summary: "The summary is deleted. The turns that it covers stay.",
  turn: "The turn is deleted, with the facts and summaries that came from it.",
};

const pathOf = (id) => `records/${encodeURIComponent(id)}`;

export async function openRecord({ id, kind }) {
  const first = await call("GET", pathOf(id));
  const dialog = openDialog(TITLES[kind]);

  /** Make a change and draw its result, or say why it failed and leave the dialog as it is. */
  async function apply(method, path, fields) {
    try {
      const result = await call(method, path, fields);
      changed();
      if (method === "DELETE") return dialog.close();
      id = result.id;
      draw(await call("GET", pathOf(id)));
    } catch (error) {
      dialog.body.querySelector(".notice.error")?.remove();
      dialog.body.prepend(problem(error.message));
    }
  }

  async function forget() {
    if (await confirmed(`Forget this ${kind}?`, FORGETTING[kind], "Forget"))
      apply("DELETE", pathOf(id));
  }

  const restoreButton = (version) =>
    h("button", { onclick: () => apply("POST", "restore", { id: version.id }) }, "Restore");

  function draw({ record, sources, background, versions }) {
    const focused = dialog.body.querySelector(":focus")?.name;
    const edit = () => (save.disabled ? {} : { content: text.value });
    const save = h(
      "button",
      {
        class: "primary",
        disabled: true,
        onclick: () => apply("PATCH", pathOf(id), edit()),
      },
      "Save",
    );
    const text = h(
      "textarea",
      {
        name: "text",
        "aria-label": "Text",
        dir: "auto",
        readonly: Boolean(record.superseded_by),
        oninput: () => (save.disabled = text.value === record.content),
      },
      record.content,
    );
    const pin = h(
      "button",
      {
        name: "pin",
        title: "A pinned memory never fades",
        onclick: () => apply("PATCH", pathOf(id), { pinned: !record.pinned, ...edit() }),
      },
      record.pinned ? "Unpin" : "Pin",
    );
    const about = [
      record.role,
      when(record.at),
      record.memory_type,
      `stored importance ${record.importance.toFixed(2)}`,
      ...record.tags,
      record.superseded_by && "since replaced",
    ];
    dialog.body.replaceChildren(
      text,
      h("p", { class: "meta" }, about.filter(Boolean).join(" · ")),
      h(
        "div",
        { class: "actions" },
        h("button", { class: "danger apart", onclick: forget }, "Forget"),
        record.superseded_by ? restoreButton(record) : [pin, save],
      ),
      ...section("Came from", sources),
      ...section("Earlier versions", versions.toReversed(), restoreButton),
      ...section("Read as background", background),
    );
    if (!focused || focused === "pin") pin.focus();
    else text.focus();
  }

  draw(first);
  await dialog.closed;
  // The card that opened the dialog is drawn anew after a change, which drops the focus.
  if (document.activeElement === document.body) {
    document.querySelector(`[data-id="${CSS.escape(id)}"]`)?.focus();
  }
}

function section(title, records, action) {
  if (!records.length) return [];
  return [
    h("h3", { class: "label" }, title),
    h(
      "ul",
      { class: "related", "aria-label": title },
      records.map((record) =>
        h(
          "li",
          { class: record.kind },
          h(
            "div",
            { class: "grow" },
            h("p", { dir: "auto" }, record.content),
            h(
              "p",
              { class: "meta" },
              h("span", { class: "who" }, speaker(record)),
              ` · ${when(record.at)}`,
            ),
          ),
          action?.(record),
        ),
      ),
    ),
  ];
}
