// Saying what a deletion or an edit takes with it, before it is made.

import { call } from "./api.js";
import { ask, problem, waiting } from "./dialogs.js";
import { h, toast } from "./dom.js";
import { ownerOf } from "./place.js";
import { recordList } from "./record-list.js";
import { changed } from "./views.js";
import { plural, tally } from "./wording.js";

function choice(text, attributes) {
  const box = h("input", { type: "checkbox", ...attributes });
  return { box, label: h("label", { class: "choice" }, box, text) };
}

const listed = (lead, title, records) =>
  records.length ? [h("p", {}, lead), recordList(title, records)] : [];

const warning = ({ shared }) =>
  shared ? [h("p", { class: "notice" }, "This is shared memory, so every user loses it.")] : [];

const ANALYSIS_GOES = "The analysis of the conversation is deleted too. It can be written again.";
const analysed = ({ analyses }) => (analyses.length ? [h("p", {}, ANALYSIS_GOES)] : []);

/** Ask, and then forget what `selector` names. Resolves to whether it was forgotten. */
export async function forget({ title, lead, owner, selector }) {
  const found = h("div", { class: "stack" });
  const replies = choice("Also from the replies that repeat it", {
    checked: true,
    onchange: preview,
  });
  let asked = 0;

  const run = (options) =>
    call("POST", "forget", owner, { ...selector, replies: replies.box.checked, ...options });

  async function preview() {
    const turn = ++asked;
    question.yes.disabled = true;
    found.replaceChildren(waiting("Finding what goes with it"));
    const [{ value, reason }] = await Promise.allSettled([run({ dry_run: true })]);
    if (turn < asked) return;
    if (reason) return found.replaceChildren(problem(reason.message));
    const isNamed = ({ id, kind, session_id }) =>
      selector.ids?.includes(id) || (kind === "turn" && session_id === selector.session_id);
    const along = value.records.filter((record) => !isNamed(record));
    const lines = [
      ...listed(`This also deletes ${tally(along)}:`, "What goes with it", along),
      ...listed(`It changes ${tally(value.changed)}:`, "What changes", value.changed),
      ...analysed(value),
    ];
    found.replaceChildren(...(lines.length ? lines : [h("p", {}, "Nothing else goes with it.")]));
    question.yes.disabled = false;
  }

  const question = ask(title, [h("p", {}, lead), ...warning(owner), replies.label, found], "Forget");
  preview();
  if (!(await question.answer)) return false;
  await run();
  changed({ erased: true });
  return true;
}

/** Resolves to the options to save an edit with, or to null if the person thinks again. */
export async function confirmEdit(record, content) {
  const edit = { id: record.id, content };
  const found = await call("POST", "preview-update", ownerOf(record), edit);
  const { records, replies, analyses } = found;
  if (!records.length && !replies.length && !analyses.length) return {};
  const turns = replies.filter(({ kind }) => kind === "turn").length;
  const offer = choice(
    `Also forget ${plural(turns, "reply that repeats", "replies that repeat")} it`,
  );
  const lost = `This deletes what was learned from the old words: ${tally(records)}.`;
  const { answer } = ask(
    "Save this edit?",
    [
      ...listed(`${lost} The new words are learned from instead.`, "What goes with it", records),
      ...analysed(found),
      ...(replies.length ? [offer.label, recordList("Replies that repeat it", replies)] : []),
    ],
    "Save",
  );
  return (await answer) ? { replies: offer.box.checked } : null;
}

/**
 * Before a message is edited in the chat, offer to forget the replies in other conversations that
 * repeat its old words, which would go on being recalled. Resolves to whether to go on.
 */
export async function forgetEchoes(id, content, session_id) {
  const { replies } = await call("POST", "preview-update", {}, { id, content });
  const echoes = replies.filter((one) => one.kind === "turn" && one.session_id !== session_id);
  if (!echoes.length) return true;
  const count = plural(echoes.length, "reply that repeats", "replies that repeat");
  const offer = choice(`Also forget ${count} the old words`, { checked: true });
  const lead = h("p", {}, "The agent could still recall them from other conversations.");
  const lines = [lead, offer.label, recordList("Replies that repeat it", echoes)];
  if (!(await ask("Send this edit?", lines, "Send").answer)) return false;
  const selector = { ids: echoes.map((one) => one.id), replies: false };
  if (offer.box.checked) await call("POST", "forget", {}, selector);
  return true;
}

/** Ask, and then delete a whole memory. Resolves to whether it was deleted. */
export async function forgetAll({ title, lead, owner, done, none = done }) {
  const lines = [h("p", {}, lead), ...warning(owner), h("p", {}, "It cannot be undone.")];
  const { answer } = ask(title, lines, "Delete everything");
  if (!(await answer)) return false;
  const { count } = await call("DELETE", "memory", owner);
  changed({ erased: true });
  toast(count ? done : none);
  return true;
}
