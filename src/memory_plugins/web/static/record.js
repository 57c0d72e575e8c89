// One record in a dialog: where it came from, its earlier versions, and what can be done to it.

import { call, get } from "./api.js";
import { ask, openDialog, problem } from "./dialogs.js";
import { h, isBlank, say } from "./dom.js";
import { confirmEdit, forget } from "./forgetting.js";
import { operating, ownerOf } from "./place.js";
import { recordList } from "./record-list.js";
import { changed, view } from "./views.js";
import { badges, sentence, when } from "./wording.js";

const FORGETTING = {
  fact: "The fact is deleted, and its words are taken out of the messages that said it.",
  lesson: "The lesson is deleted. The tool calls that taught it stay.",
  summary: "The summary is deleted. The turns that it covers stay.",
  turn: "The message is deleted, with what was learned from it.",
};

const pathOf = (id) => `records/${encodeURIComponent(id)}`;

let opening = false;

export async function openRecord(record) {
  if (record.shared && !operating) return openShared(record);
  if (opening) return;
  opening = true;
  const address = location.hash;
  const history = await get(pathOf(record.id), ownerOf(record)).finally(() => (opening = false));
  if (address === location.hash) openOwn(history);
}

function openShared(record) {
  openDialog("Shared memory", [
    h("p", { class: "words" }, record.content),
    h("p", { class: "meta marks" }, badges(record), when(record.at)),
    h("p", { class: "meta" }, "It is the same for everyone, so only an operator can change it."),
  ]);
}

async function openOwn(first) {
  const opened = first.record;
  const owner = ownerOf(opened);
  const notice = problem();
  const content = h("div", { class: "stack" });
  const ending = new AbortController();
  let { id } = opened;
  let drawn;
  let busy = false;
  let isEdited = () => false;

  const mayDiscard = () =>
    !isEdited() ||
    ask("Discard your edit?", [h("p", {}, "It has not been saved.")], "Discard", "Keep editing")
      .answer;

  const dialog = openDialog(sentence([opened.kind]), [notice, content], { mayClose: mayDiscard });

  const refresh = view({
    signal: ending.signal,
    load: () =>
      get(pathOf(id), owner).catch((error) => {
        if (error.status !== 404) throw error;
      }),
    draw(history) {
      if (!history) dialog.close();
      else if (!isEdited() && JSON.stringify(history) !== drawn) draw(history);
    },
  });

  /** Make a button's handler that runs alone, and on a failure leaves the dialog as it is. */
  const acting = (action) => async () => {
    if (busy) return;
    busy = true;
    say(notice, null);
    await action().catch((error) => say(notice, error.message));
    busy = false;
  };

  async function apply(method, path, query, fields) {
    ({ id } = await call(method, path, { ...owner, ...query }, fields));
    isEdited = () => false;
    drawn = null;
    changed({ erased: true });
    await refresh();
  }

  const restoreButton = (version) => {
    const restore = async () => {
      if (await mayDiscard()) await apply("POST", "restore", {}, { id: version.id });
    };
    return h("button", { onclick: acting(restore) }, "Restore");
  };

  function draw(history) {
    const { record, sources, background, versions } = history;
    const wasTyping = content.querySelector("textarea:focus, .primary:focus");
    drawn = JSON.stringify(history);

    async function update(fields) {
      const edit = isEdited() && { content: text.value };
      const options = edit ? await confirmEdit(record, edit.content) : {};
      if (options) await apply("PATCH", pathOf(id), options, { ...fields, ...edit });
    }

    const forgetIt = () =>
      forget({
        title: `Forget this ${record.kind}?`,
        lead: FORGETTING[record.kind],
        owner,
        selector: { ids: [id] },
      }).then((forgotten) => forgotten && dialog.close());

    const save = h("button", { class: "primary", disabled: true, onclick: acting(update) }, "Save");
    const text = h(
      "textarea",
      {
        "aria-label": "Text",
        dir: "auto",
        readonly: Boolean(record.superseded_by),
        oninput: () => (save.disabled = !isEdited() || isBlank(text.value)),
      },
      record.content,
    );
    const unedited = text.value; // The browser has made its line endings uniform.
    isEdited = () => text.value !== unedited;
    const pin = h(
      "button",
      {
        title: "A pinned memory never fades, and the assistant always knows it",
        onclick: acting(() => update({ pinned: !record.pinned })),
      },
      record.pinned ? "Unpin" : "Pin",
    );
    const newest = versions.toSorted((one, other) => lastTrue(other) - lastTrue(one));
    const edited = newest.find((one) => one.replaced_at && one.superseded_by === record.id);
    const about = [
      record.role,
      when(record.at),
      edited && `edited ${when(edited.replaced_at)}`,
      record.memory_type,
      `stored importance ${record.importance.toFixed(2)}`,
      ...record.tags,
    ];
    content.replaceChildren(
      text,
      h("p", { class: "meta marks" }, badges(record), about.filter(Boolean).join(" · ")),
      h(
        "div",
        { class: "actions" },
        h("button", { class: "danger apart", onclick: acting(forgetIt) }, "Forget"),
        record.superseded_by ? restoreButton(record) : [pin, save],
      ),
      ...section("Came from", sources),
      ...section("Earlier versions", newest, restoreButton),
      ...section("Read as background", background),
    );
    (wasTyping || record.superseded_by ? text : pin).focus();
  }

  draw(first);
  await dialog.closed;
  ending.abort();
  // The card that opened the dialog is drawn anew after a change, which drops the focus.
  if (document.activeElement === document.body) {
    document.querySelector(`.card[data-id="${CSS.escape(id)}"]`)?.focus();
  }
}

const lastTrue = (version) => new Date(version.replaced_at ?? version.at);

const section = (title, records, action) =>
  records.length ? [h("h3", { class: "label" }, title), recordList(title, records, action)] : [];
