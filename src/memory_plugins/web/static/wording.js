// How records, times and the reasons for a recall are put into words.

import { h } from "./dom.js";

export const KINDS = {
  fact: ["fact", "facts"],
  lesson: ["lesson", "lessons"],
  summary: ["summary", "summaries"],
  turn: ["turn", "turns"],
};

/** What the reader can find in a message. */
export const STATEMENTS = {
  request: "Request",
  health: "Health",
  identity: "Identity",
  preference: "Preference",
  news: "News",
  play: "Starts a role-play",
  stop: "Ends a role-play",
};

// These say why a record was given in place of a score, so they hold however small it is.
const GROUNDS = {
  request: "always given",
  profile: "always given",
  statement: "bears on the message",
  background: "background on this user",
  later: "a later word on the subject",
  corrects: "corrects something recalled",
  lesson: "learned on a similar task",
};

// Signals that only break ties, such as a record's length, explain nothing and are left out.
const SIGNALS = {
  meaning: "close in meaning",
  sentence: "close in meaning",
  words: "has the same words",
  "all words": "has the same words",
  reply: "answers a similar question",
  date: "from the time asked about",
  "tells of date": "tells of the time asked about",
};

// These come from a record's neighbours, so they count only if it has none of the words itself.
const NEARBY = { "nearby words": "said near the same words", topic: "from a talk on this subject" };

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

/** An end at midnight closes the day before. */
export const lastDay = (record) => new Date(new Date(record.valid_until) - 1);

export const isRequest = (record, why) => record.memory_type === "procedural" || "request" in why;

/** The marks that set a record apart from an ordinary one. */
export function badges(record, why = {}, now = Date.now()) {
  const until = record.valid_until && DAY.format(lastDay(record));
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

/** The two reasons that counted most. */
export function reasons(why) {
  const grounds = Object.keys(GROUNDS).filter((name) => name in why);
  const signals = why.words > 0 ? SIGNALS : { ...SIGNALS, ...NEARBY };
  const strongest = Object.keys(signals)
    .filter((name) => why[name] >= 0.03 || (name === "words" && why.words > 0))
    .sort((one, other) => why[other] - why[one]);
  const said = [...grounds, ...strongest].map((name) => GROUNDS[name] ?? signals[name]);
  return [...new Set(said)].slice(0, 2);
}

const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * The nodes for a card's few lines. They start near the words that were searched for, and mark
 * them. The rest is cut, since the browser would lay out all of a very long record.
 */
export function excerpt(text, query = "", passage = null) {
  const words = query.split(/\s+/).map(literally);
  const phrase = new RegExp(`(${words.join("\\s+")})`, "i");
  const at = query ? text.search(phrase) : -1;
  const start = at > 60 ? text.slice(at - 30, at).search(/\s|$/) + at - 30 : 0;
  const from = start ? `…${text.slice(start).trimStart()}` : at < 0 ? (passage ?? text) : text;
  const shown = from.slice(0, 1000);
  if (!query) return [shown];
  const marked = at < 0 ? new RegExp(`\\b(${words.join("|")})\\b`, "i") : phrase;
  return shown.split(marked).map((part, place) => (place % 2 ? h("mark", {}, part) : part));
}

export const sentence = (parts) => parts.join(", ").replace(/^./, (first) => first.toUpperCase());
