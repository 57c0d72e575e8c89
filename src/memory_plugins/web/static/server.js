// What is known of the server. It is asked again and again, since it may restart with other options.

import { get } from "./api.js";
import { $, say } from "./dom.js";
import { drawFading } from "./fading.js";
import { view } from "./views.js";

export const server = {};

export const onServerChange = (listener) => addEventListener("serverchange", listener);

export const refreshServer = view({
  load: () => get("server"),
  report: (message) => say($("offline"), message),
  draw(loaded) {
    if (JSON.stringify(loaded) === JSON.stringify(server)) return;
    Object.assign(server, loaded);
    say($("model"), server.model ?? "No model");
    $("model").title = server.model ? `Replies and facts come from ${server.model}` : "";
    $("model").dataset.state = server.model ? "good" : "off";
    $("inspect-link").hidden = !server.inspect;
    drawFading(server.fading);
    dispatchEvent(new Event("serverchange"));
  },
});
