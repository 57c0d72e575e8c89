// A conversation's structured summary.

import { call, viewing } from "./api.js";
import { openDialog, problem } from "./dialogs.js";
import { h } from "./dom.js";

export const rating = (score) =>
  h("span", { class: "rating", "data-score": score }, score ? `${score} of 5` : "Not rated");

export async function openAnalysis() {
  const { body } = openDialog(
    "Conversation analysis",
    h("p", { class: "status", "data-state": "busy", role: "status" }, "Reading the conversation"),
  );
  try {
    body.replaceChildren(...draw(await call("POST", "analyze", { session_id: viewing.sessionId })));
    dispatchEvent(new Event("analysed"));
  } catch (error) {
    body.replaceChildren(problem(error.message));
  }
}

function draw(analysis) {
  const rows = {
    Topic: analysis.topic,
    Request: analysis.request,
    Task: analysis.task,
    Languages: analysis.languages?.join(", "),
    Frustration: rating(analysis.user_frustration),
    "Safety concern": rating(analysis.concerning_score),
    "Assistant errors": analysis.assistant_errors?.join("\n") || "None noted",
  };
  return [
    h("p", { class: "lead", dir: "auto", role: "status" }, analysis.summary),
    h(
      "dl",
      {},
      Object.entries(rows).flatMap(([name, value]) =>
        value ? [h("dt", {}, name), h("dd", { dir: "auto" }, value)] : [],
      ),
    ),
  ];
}
