// The JSON API, and the token that it may ask for.

import { openDialog, problem } from "./dialogs.js";
import { h, say } from "./dom.js";
import { operating } from "./place.js";
import { saved, savedId } from "./saved.js";

// An operator's zone is not the user's. Chromium reports "Etc/Unknown" if the system has none.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const ZONE = operating || !zone || zone === "Etc/Unknown" ? {} : { timezone: zone };

const REFUSALS = {
  413: "That is more than the server accepts at once. Shorten it.",
  500: "The server failed. Try again. Whoever runs it can see why in its terminal.",
};
const SIGNED_OUT = "You are no longer signed in. Reload the page to sign in again.";
const UNREACHABLE = "The server cannot be reached. Check your connection, and that it is running.";

function unreachable() {
  throw new Error(UNREACHABLE);
}

function send(token, method, path, { query, body, signal } = {}) {
  return fetch(`api/v1/${path}?${new URLSearchParams({ ...query, ...ZONE })}`, {
    method,
    signal,
    redirect: "manual", // The API has none, so a redirect leads to a host's sign-in page.
    headers: {
      "Content-Type": "application/json",
      ...(!operating && { "X-Visitor-Id": savedId("visitor") }),
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: body && JSON.stringify(body),
  }).catch(unreachable);
}

/** An error has a `status` only if the server itself answered. */
export async function request(method, path, options) {
  const token = saved.get("token");
  const response = await send(token, method, path, options);
  if (response.ok) return response;
  if (response.headers.get("WWW-Authenticate")?.includes('realm="memory-plugins"')) {
    if (token === saved.get("token")) await (asking ??= askForToken(token));
    return request(method, path, options);
  }
  if (response.status === 401 || response.type === "opaqueredirect") {
    throw Object.assign(new Error(SIGNED_OUT), { status: 401 });
  }
  const { detail = REFUSALS[response.status] } = await response.json().catch(() => ({}));
  if (!detail) unreachable(); // A proxy answered in the server's place.
  throw Object.assign(new Error(detail), { status: response.status });
}

export const get = (path, query) => call("GET", path, query);

export const call = async (method, path, query, body) =>
  (await request(method, path, { query, body })).json().catch(unreachable);

/** Yield each line of a JSON Lines response as it arrives. */
export async function* stream(method, path, options) {
  const response = await request(method, path, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read().catch(unreachable)).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

let asking;

/** Ask until the server accepts a token. Every request that was refused waits for it. */
async function askForToken(stale) {
  const notice = problem(stale && "The saved token was refused. The server may have a new one.");
  const input = h("input", { type: "password", required: true, autofocus: true });

  async function onsubmit(event) {
    event.preventDefault();
    const token = input.value.trim();
    try {
      if (!/^[!-~]+$/.test(token) || (await send(token, "GET", "server")).status === 401) {
        throw new Error("That token was refused. Check that you copied all of it, and no more.");
      }
      saved.set("token", token);
      dialog.close();
    } catch (error) {
      say(notice, error.message);
      input.focus();
    }
  }

  const dialog = openDialog(
    "This server needs its token",
    [
      h("p", {}, "Whoever runs it chose the token, with --token or MEMORY_PLUGINS_TOKEN."),
      notice,
      h(
        "form",
        { onsubmit },
        h("label", {}, "The token that the server was started with", input),
        h("div", { class: "actions" }, h("button", { class: "primary" }, "Continue")),
      ),
    ],
    { required: true },
  );
  await dialog.closed;
  asking = null;
}
