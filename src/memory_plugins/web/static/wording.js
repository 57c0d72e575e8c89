// How records, times and the reasons for a recall are put into words.

import { h } from "./dom.js";

export const KINDS = {
  fact: ["fact", "facts"],
  lesson: ["lesson", "lessons"],
  summary: ["summary", "summaries"],
  turn: ["turn", "turns"],
};

// Signals that only break ties, such as a record's length, explain nothing and are left out.
const REASONS = {
  meaning: "close in meaning",
  words: "has the same words",
  "all words": "has the same words",
  "nearby words": "said near the same words",
  topic: "from a talk on this subject",
  reply: "answers a similar question",
  date: "from the time asked about",
  "says when": "says when it happened",
  lesson: "learned on a similar task",
  preference: "states a preference",
};

export const plural = (count, one, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;

/** Such as "2 facts and 1 summary". */
export const tally = (records) =>
  new Intl.ListFormat("en").format(
    Object.entries(KINDS)
      .map(([kind, names]) => [records.filter((record) => record.kind === kind).length, ...names])
      .filter(([count]) => count)
      .map((counted) => plural(...counted)),
  );

const DAY = new Intl.DateTimeFormat([], { dateStyle: "medium" });
const PARTS = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
const THIS_YEAR = new Intl.DateTimeFormat([], PARTS);
const ANY_YEAR = new Intl.DateTimeFormat([], { ...PARTS, year: "numeric" });

/** A date and time in the browser's zone. */
export function when(at) {
  const date = new Date(at);
  return (date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : ANY_YEAR).format(date);
}

export const time = (at) => h("time", { datetime: at }, when(at));

export const speaker = (record) => record.name ?? record.role ?? record.kind;

export const hasEnded = (record, now = Date.now()) =>
  Boolean(record.valid_until) && new Date(record.valid_until) <= now;

export const isRequest = (record, why) => record.memory_type === "procedural" || "request" in why;

/** The marks that set a record apart from an ordinary one. */
export function badges(record, why = {}, now = Date.now()) {
  const until = record.valid_until && DAY.format(new Date(record.valid_until));
  return [
    isRequest(record, why) && "Standing request",
    record.pinned && "Pinned",
    record.shared && `Shared: ${record.shared}`,
    until && `${hasEnded(record, now) ? "Ended" : "Until"} ${until}`,
    record.cut_off && "Cut off",
    record.superseded_by && "Since replaced",
  ]
    .filter(Boolean)
    .map((text) => h("span", { class: "badge" }, text));
}

/** The two reasons that counted most in a score. */
export function reasons(why) {
  const strongest = Object.entries(why)
    .filter(([name, part]) => name in REASONS && part >= 0.03)
    .sort((one, other) => other[1] - one[1]);
  return [...new Set(strongest.map(([name]) => REASONS[name]))].slice(0, 2);
}

export const sentence = (parts) => parts.join(", ").replace(/^./, (first) => first.toUpperCase());
