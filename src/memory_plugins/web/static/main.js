import { startConversations } from "./conversations.js";
import { $, showPane, toast } from "./dom.js";
import { startOperator } from "./operator.js";
import { startPanel } from "./panel.js";
import { operating } from "./place.js";
import { refreshServer } from "./server.js";
import { refreshAll, repeat } from "./views.js";
import { startVisitor } from "./visitor.js";

const POLL_MS = 4000;

addEventListener("unhandledrejection", (event) => toast(event.reason.message));

// A double click's second half would press whatever its first half put under the pointer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

for (const node of document.querySelectorAll(`[data-for=${operating ? "visitor" : "operator"}]`)) {
  node.remove();
}
for (const button of document.querySelectorAll(".panes button")) {
  button.onclick = () => showPane(button.dataset.pane);
}
$(operating ? "inspect-link" : "chat-link").ariaCurrent = "page";

await refreshServer();
document.querySelector("main").hidden = false;
(operating ? startOperator : startVisitor)();
startConversations();
startPanel();
// Learning and other programs change memory without the page's knowing.
document.onvisibilitychange = () => document.hidden || refreshAll();
await refreshAll();
repeat(POLL_MS, refreshAll);
