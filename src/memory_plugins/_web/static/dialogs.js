import { h } from "./dom.js";

/** Open a modal dialog. `closed` resolves to the value that it was closed with. */
export function openDialog(title, ...content) {
  const body = h("div", { class: "dialog-body" }, ...content);
  const close = (value) => dialog.close(value);
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h(
      "div",
      { class: "bar" },
      h("h2", {}, title),
      h("button", { class: "quiet", onclick: () => close() }, "Close"),
    ),
    body,
  );
  document.body.append(dialog);
  dialog.showModal();
  const closed = new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
  return { body, close, closed };
}

export async function confirmed(title, consequence, verb) {
  const dialog = openDialog(
    title,
    h("p", {}, consequence),
    h(
      "div",
      { class: "actions" },
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "primary danger", onclick: () => dialog.close("yes") }, verb),
    ),
  );
  return (await dialog.closed) === "yes";
}

export function askForToken(refused) {
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    pattern: "[!-~]+",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close(input.value);
  };
  const dialog = openDialog(
    "This server needs its token",
    refused && problem("That token was refused."),
    h(
      "form",
      { onsubmit },
      h("label", {}, "The token that the server was started with", input),
      h("div", { class: "actions" }, h("button", { class: "primary" }, "Continue")),
    ),
  );
  return dialog.closed;
}

export const problem = (text) => h("p", { class: "notice error", role: "alert" }, text);
