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
    // Someone else has signed in, and must not find what the last person typed or opened.
    if (server.signed_in && server.signed_in !== loaded.signed_in) return location.reload();
    Object.assign(server, loaded);
    document.body.classList.toggle("hosted", Boolean(server.signed_in));
    say($("model"), server.model ?? "No model");
    $("model").title = server.model ? `Replies and facts come from ${server.model}` : "";
    $("model").dataset.state = server.model ? "good" : "off";
    $("inspect-link").hidden = !server.inspect;
    drawFading(server.fading);
    dispatchEvent(new Event("serverchange"));
  },
});
