import { h, headingOf } from "./dom.js";
import { onMove } from "./place.js";

// A dialog is about what was on show when it opened, so a move dismisses it as Escape does.
onMove(() =>
  document.querySelectorAll("dialog").forEach((one) => one.dispatchEvent(new Event("cancel"))),
);

/**
 * Open a modal dialog. `closed` resolves to the value that it was closed with.
 *
 * A person cannot dismiss one that is `required`, or one whose `mayClose` resolves to false.
 */
export function openDialog(title, content, { required = false, mayClose = () => !required } = {}) {
  const body = h("div", { class: "dialog-body" }, content);
  const close = (value) => dialog.close(value);

  async function dismiss(event) {
    event.preventDefault();
    if (await mayClose()) close();
  }

  const dialog = h(
    "dialog",
    {
      "aria-label": title,
      oncancel: dismiss,
      // Browsers let a page refuse only one `cancel` in a row, so the key is caught before that.
      onkeydown: (event) => event.key === "Escape" && !event.isComposing && dismiss(event),
    },
    h(
      "div",
      { class: "bar" },
      h("h2", {}, title),
      !required && h("button", { class: "quiet", onclick: dismiss }, "Close"),
    ),
    body,
  );
  const opener = document.activeElement;
  const home = headingOf(opener) ?? opener.closest("section, aside")?.querySelector("h2");
  document.body.append(dialog);
  dialog.showModal();
  const closed = new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      // The browser gives the focus back only if what opened the dialog is still there.
      if (document.activeElement === document.body) home?.focus();
      resolve(dialog.returnValue);
    };
  });
  return { body, close, closed };
}

/** Ask a question. `yes` is its button, and `answer` resolves to whether that was pressed. */
export function ask(title, content, verb, refusal = "Cancel") {
  const yes = h("button", { class: "primary danger", onclick: () => dialog.close("yes") }, verb);
  const no = h("button", { autofocus: true, onclick: () => dialog.close() }, refusal);
  const dialog = openDialog(title, [...content, h("div", { class: "actions" }, no, yes)]);
  dialog.body.classList.add("question");
  return { yes, answer: dialog.closed.then((value) => value === "yes") };
}

export const problem = (text) =>
  h("p", { class: "notice error", role: "alert", hidden: !text }, text);

export const waiting = (text) =>
  h("p", { class: "status", "data-state": "busy", role: "status" }, text);
