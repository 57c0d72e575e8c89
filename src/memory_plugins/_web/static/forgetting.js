// Saying what a deletion or an edit takes with it, before it is made.

import { call } from "./api.js";
import { ask, problem, waiting } from "./dialogs.js";
import { h, toast } from "./dom.js";
import { ownerOf } from "./place.js";
import { recordList } from "./record-list.js";
import { changed } from "./views.js";
import { plural, tally } from "./wording.js";

const ON_DISK = [
  "It cannot be undone. Erasing the text from the server's disk as well takes ",
  h("code", {}, "memory-plugins compact"),
  ", which whoever runs the server can do.",
];

function choice(text, attributes) {
  const box = h("input", { type: "checkbox", ...attributes });
  return { box, label: h("label", { class: "choice" }, box, text) };
}

const offerOf = (replies) =>
  `Also forget ${plural(replies.length, "reply that repeats", "replies that repeat")} it`;

const without = (records, others) => {
  const ids = new Set(others.map(({ id }) => id));
  return records.filter(({ id }) => !ids.has(id));
};

/**
 * Ask, and then forget what `selector` names. Resolves to whether it was forgotten.
 *
 * `sources` are the turns in which a fact was said, which may go too.
 */
export async function forget({ title, lead, owner, selector, sources = [] }) {
  const found = h("div", { class: "stack" });
  const origin = sources.length > 1 ? plural(sources.length, "message") : "message";
  const said = choice(`Also forget the ${origin} that it came from`, { onchange: preview });
  let replies;
  let asked = 0;

  const run = (options) => {
    const ids = said.box.checked && { ids: [...selector.ids, ...sources.map(({ id }) => id)] };
    return call("POST", "forget", owner, { ...selector, ...ids, ...options });
  };

  async function preview() {
    const turn = ++asked;
    question.yes.disabled = true;
    found.replaceChildren(waiting("Finding what goes with it"));
    const [{ value, reason }] = await Promise.allSettled([
      Promise.all([run({ dry_run: true }), run({ dry_run: true, replies: true })]),
    ]);
    if (turn < asked) return;
    if (reason) return found.replaceChildren(problem(reason.message));
    const [plain, wider] = value.map(({ records }) => records);
    const isNamed = ({ id, kind, session_id }) =>
      selector.ids?.includes(id) || (kind === "turn" && session_id === selector.session_id);
    const along = plain.filter((record) => !isNamed(record));
    const more = without(wider, plain);
    const repeating = more.filter(({ kind }) => kind === "turn");
    replies = choice(offerOf(repeating), { checked: replies?.box.checked ?? false });
    found.replaceChildren(
      h(
        "p",
        {},
        along.length ? `This also deletes ${tally(along)}:` : "Nothing else goes with it.",
      ),
      ...(along.length ? [recordList("What goes with it", along)] : []),
      ...(repeating.length ? [replies.label, recordList("Replies that repeat it", more)] : []),
    );
    question.yes.disabled = false;
  }

  const question = ask(
    title,
    [h("p", {}, lead), sources.length > 0 && said.label, found],
    "Forget",
  );
  preview();
  if (!(await question.answer)) return false;
  await run({ replies: replies.box.checked });
  changed({ erased: true });
  return true;
}

/** Resolves to the options to save an edit with, or to null if the person thinks again. */
export async function confirmEdit(record, content) {
  const edit = { id: record.id, content };
  const { records, replies } = await call("POST", "preview-update", ownerOf(record), edit);
  if (!records.length && !replies.length) return {};
  const offer = choice(offerOf(replies));
  const lost = `This deletes what was learned from the old words: ${tally(records)}.`;
  const { answer } = ask(
    "Save this edit?",
    [
      ...(records.length
        ? [
            h("p", {}, `${lost} The new words are learned from instead.`),
            recordList("What goes with it", records),
          ]
        : []),
      ...(replies.length ? [offer.label, recordList("Replies that repeat it", replies)] : []),
    ],
    "Save",
  );
  return (await answer) ? { replies: offer.box.checked } : null;
}

/** Ask, and then delete a whole memory. Resolves to whether it was deleted. */
export async function forgetAll({ title, lead, owner, done }) {
  const { answer } = ask(title, [h("p", {}, lead), h("p", {}, ON_DISK)], "Delete everything");
  if (!(await answer)) return false;
  await call("DELETE", "memory", owner);
  changed({ erased: true });
  toast(done);
  return true;
}
