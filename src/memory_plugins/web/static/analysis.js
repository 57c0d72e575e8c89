// A conversation's structured summary.

import { call, get } from "./api.js";
import { openDialog, problem, waiting } from "./dialogs.js";
import { h } from "./dom.js";
import { changed, onErase } from "./views.js";

const UNANSWERED = "Unknown: the model gave no readable answer";

export const rating = (score) =>
  h("span", { class: "rating", "data-score": score }, score ? `${score} of 5` : "Not rated");

let closeOpened = () => {};
onErase(() => closeOpened());

/** Show the stored analysis, and have one written if there is none. */
export function openAnalysis(owner, session_id) {
  const { body, close } = openDialog("Conversation analysis", []);
  closeOpened = close;

  async function analyse() {
    const analysis = await call("POST", "analyze", owner, { session_id });
    changed();
    return analysis;
  }

  async function fill(load) {
    body.replaceChildren(waiting("Reading the conversation"));
    const drawn = await load().then(draw, (error) => [problem(error.message)]);
    const again = h("button", { onclick: () => fill(analyse) }, "Analyse again");
    body.replaceChildren(...drawn.filter(Boolean), h("div", { class: "actions" }, again));
    if (document.activeElement === document.body) again.focus();
  }

  fill(async () => (await get("analysis", { ...owner, session_id })) ?? analyse());
}

function draw(analysis) {
  const errors = analysis.assistant_errors;
  const none = errors && !analysis.problem ? "None noted" : UNANSWERED;
  const rows = {
    Topic: analysis.topic,
    Request: analysis.request,
    Task: analysis.task,
    Languages: analysis.languages?.join(", "),
    Frustration: rating(analysis.user_frustration),
    "Safety concern": rating(analysis.concerning_score),
    "Assistant errors": errors?.join("\n") || none,
  };
  return [
    analysis.outdated &&
      h("p", { class: "notice" }, "The conversation has changed since this was written."),
    analysis.problem && problem(analysis.problem),
    h("p", { class: "lead words", role: "status" }, analysis.summary),
    h(
      "dl",
      {},
      Object.entries(rows).flatMap(([name, value]) =>
        value ? [h("dt", {}, name), h("dd", { class: "words" }, value)] : [],
      ),
    ),
  ];
}
