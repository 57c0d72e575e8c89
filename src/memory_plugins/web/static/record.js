// One record in a dialog: where it came from, its earlier versions, and what can be done to it.

import { call, get } from "./api.js";
import { ask, openDialog, problem } from "./dialogs.js";
import { copyable, h, say, show, toast } from "./dom.js";
import { confirmEdit, forget } from "./forgetting.js";
import { operating, ownerOf } from "./place.js";
import { recordEditor } from "./record-editor.js";
import { recordList } from "./record-list.js";
import { changed, view } from "./views.js";
import { STATEMENTS, badges, sentence, when } from "./wording.js";

const FORGETTING = {
  fact: "The fact is deleted, and its words are taken out of the messages that said it.",
  lesson: "The lesson is deleted. The tool calls that taught it stay.",
  summary: "The summary is deleted. The turns that it covers stay.",
  turn: "The message is deleted, with what was learned from it.",
};

const READ = "What the reader took from it";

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

function openOwn(first) {
  const owner = ownerOf(first.record);
  const ending = new AbortController();
  const notice = problem();
  const [about, buttons, related] = ["marks meta", "actions", "stack"].map((name) =>
    h("div", { class: name }),
  );
  const editor = recordEditor(() => (save.disabled = !editor.canSave()));
  let { record } = first;
  let drawn;
  let busy = false;

  /** Make a button that acts alone, and on a failure leaves the dialog as it is. */
  function button(label, action, attributes = {}) {
    async function onclick() {
      if (busy) return;
      busy = true;
      say(notice, null);
      await action().catch((error) => say(notice, error.message));
      busy = false;
      if (document.activeElement.matches("body, :disabled, [hidden]")) editor.focus();
    }
    return h("button", { ...attributes, onclick }, label);
  }

  const save = button("Save", saveEdit, { class: "primary" });
  const pin = button("Pin", () => apply("PATCH", pathOf(record.id), { pinned: !record.pinned }), {
    title: "A pinned memory never fades, and the assistant always knows it",
  });
  const revive = button("Restore", () => apply("POST", "restore", { id: record.id }));
  buttons.append(button("Forget", forgetIt, { class: "danger apart" }), revive, pin, save);

  const mayDiscard = () =>
    !editor.isEdited() ||
    ask("Discard your edit?", [h("p", {}, "It has not been saved.")], "Discard", "Keep editing")
      .answer;

  const parts = [notice, ...editor.nodes, about, buttons, related];
  const dialog = openDialog(sentence([record.kind]), parts, { mayClose: mayDiscard });

  const load = (id = record.id) => get(pathOf(id), owner);
  view({
    signal: ending.signal,
    load: () =>
      load().catch((error) => {
        if (error.status !== 404) throw error;
      }),
    draw(history) {
      if (!history && editor.isEdited()) toast("It was forgotten before your edit was saved.");
      if (!history) dialog.close();
      else if (!busy && history.record.id === record.id) draw(history);
    },
  });

  /** Make a change and show it. What is being typed stays, unless the change `replacesText`. */
  async function apply(method, path, fields, { replacesText = false, ...query } = {}) {
    const { id } = await call(method, path, { ...owner, ...query }, fields);
    changed({ erased: replacesText });
    draw(await load(id), replacesText);
  }

  async function saveEdit() {
    const edit = editor.edit();
    const options = edit.content ? await confirmEdit(record, edit.content) : {};
    try {
      if (options) await apply("PATCH", pathOf(record.id), edit, { ...options, replacesText: true });
    } catch (error) {
      throw error.status === 409 ? new Error(await catchUp()) : error;
    }
  }

  /** Move the edit onto what the record has become, and return what to tell the person. */
  async function catchUp() {
    const now = await load();
    draw(now.successor ? await load(now.successor.id) : now);
    editor.rebase(record);
    const next = record.superseded_by
      ? "it was replaced. Restore it, and then save again."
      : `it was changed to “${record.content.slice(0, 300)}”. Save again to replace that.`;
    return `Your edit is not saved yet. While you were writing, ${next}`;
  }

  async function forgetIt() {
    const { id, kind } = record;
    const question = { title: `Forget this ${kind}?`, lead: FORGETTING[kind], owner };
    if (await forget({ ...question, selector: { ids: [id] } })) dialog.close();
  }

  const restoreButton = ({ id }) =>
    button("Restore", async () => {
      if (await mayDiscard()) await apply("POST", "restore", { id }, { replacesText: true });
    });

  function drawStatement({ text, kind, sure, inProfile }) {
    const choice = { id: record.id, shown: !inProfile, passage: text };
    const found = [STATEMENTS[kind], !sure && "unsure", inProfile && "in the profile"];
    return h(
      "li",
      { class: "turn" },
      h(
        "div",
        { class: "grow" },
        h("p", { class: "words" }, text),
        h("p", { class: "meta" }, found.filter(Boolean).join(" · ")),
      ),
      !record.superseded_by &&
        button(inProfile ? "Take out" : "Put in", () => apply("POST", "set-in-profile", choice)),
    );
  }

  const read = h("ul", { class: "related", "aria-label": READ });
  const readSection = h("div", { class: "stack" }, h("h3", { class: "label" }, READ), read);
  related.before(readSection);

  function draw(history, replacesText = false) {
    const { sources, background, versions, statements, in_profile } = history;
    ({ record } = history);
    if (replacesText || !editor.isEdited()) editor.show(record);
    save.disabled = !editor.canSave();
    save.hidden = Boolean(record.superseded_by) && !editor.isEdited();
    if (drawn === JSON.stringify(history)) return;
    drawn = JSON.stringify(history);
    pin.textContent = record.pinned ? "Unpin" : "Pin";
    pin.hidden = Boolean(record.superseded_by);
    revive.hidden = !record.superseded_by;
    about.replaceChildren(...describe(history));
    readSection.hidden = !statements.length;
    const isKnown = ({ text }) => in_profile.some((passage) => passage.includes(text));
    const marked = statements.map((one) => ({ ...one, inProfile: isKnown(one) }));
    show(read, marked, drawStatement);
    related.replaceChildren(
      ...section("Came from", sources),
      ...section("Earlier versions", versions.toReversed(), restoreButton),
      ...section("Read as background", background),
    );
  }

  draw(first);
  (record.superseded_by ? editor : pin).focus();
  const keep = (event) => editor.isEdited() && event.preventDefault();
  addEventListener("beforeunload", keep, { signal: ending.signal });
  dialog.closed.then(() => {
    ending.abort();
    // The card that opened the dialog is drawn anew after a change, and then is not focused again.
    if (!document.activeElement.matches("body, summary")) return;
    document.querySelector(`.card[data-id="${CSS.escape(record.id)}"]`)?.focus();
  });
}

function describe({ record, versions }) {
  const edited = versions.findLast((one) => one.replaced_at && one.superseded_by === record.id);
  const facts = [
    record.role,
    when(record.at),
    edited && `edited ${when(edited.replaced_at)}`,
    record.memory_type,
    `stored importance ${record.importance.toFixed(2)}`,
    ...record.tags,
  ];
  const id = operating ? [copyable("record id", record.id)] : [];
  return [...badges(record), h("span", {}, facts.filter(Boolean).join(" · ")), ...id];
}

const section = (title, records, action) =>
  records.length ? [h("h3", { class: "label" }, title), recordList(title, records, action)] : [];
