import { openAnalysis } from "./analysis.js";
import { call, saved } from "./api.js";
import { askForToken } from "./dialogs.js";
import { $, say, showPane, toast } from "./dom.js";
import { startFading } from "./fading.js";
import { startOperator } from "./operator.js";
import { startPanel } from "./panel.js";
import { startVisitor } from "./visitor.js";

addEventListener("unhandledrejection", (event) => toast(event.reason.message));

async function connect() {
  try {
    return await call("GET", "server");
  } catch (error) {
    if (error.status !== 401) throw error;
    saved.set("token", await askForToken(saved.get("token")));
    return connect();
  }
}

async function start() {
  const operator = location.pathname.endsWith("/inspect");
  for (const node of document.querySelectorAll(`[data-for=${operator ? "visitor" : "operator"}]`)) {
    node.remove();
  }
  for (const button of document.querySelectorAll(".panes button")) {
    button.onclick = () => showPane(button.dataset.pane);
  }
  $(operator ? "inspect-link" : "chat-link").ariaCurrent = "page";
  $("analyse").onclick = openAnalysis;

  const server = await connect();
  say($("model"), server.model ?? "No model");
  $("model").title = server.model ? `Replies and facts come from ${server.model}` : "";
  $("model").dataset.state = server.model ? "good" : "off";
  $("inspect-link").hidden = !server.inspect;
  document.querySelector("main").hidden = false;
  startFading(server);
  await Promise.all([
    operator ? startOperator() : startVisitor(server),
    startPanel(server, operator),
  ]);
}

start();
