// The JSON API, and what the browser keeps between visits.

export const saved = {
  get: (name) => localStorage.getItem(`memory-plugins.${name}`),
  set: (name, value) => localStorage.setItem(`memory-plugins.${name}`, value),
};

// crypto.randomUUID is missing on plain HTTP away from localhost.
export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

export function savedId(name) {
  if (!saved.get(name)) saved.set(name, randomId());
  return saved.get(name);
}

/** Whose memory the page shows. With no `userId`, which is the operator's, it is the visitor's. */
export const viewing = { userId: null, sessionId: null };

function unreachable() {
  throw new Error("The server cannot be reached. Check that it is still running.");
}

async function request(method, path, fields = {}) {
  const inQuery = method === "GET";
  const query = { ...(inQuery && fields), ...(viewing.userId && { user_id: viewing.userId }) };
  const token = saved.get("token");
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(query)}`, {
    method,
    headers: {
      "Content-Type": "application/json",
      "X-Visitor-Id": savedId("visitor"),
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: inQuery ? null : JSON.stringify(fields),
  }).catch(unreachable);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const error = new Error(detail ?? `The server refused the request (HTTP ${response.status}).`);
  throw Object.assign(error, { status: response.status });
}

export const call = async (method, path, fields) => (await request(method, path, fields)).json();

/** Yield each line of a JSON Lines response as it arrives. */
export async function* stream(path, fields) {
  const response = await request("POST", path, fields);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read().catch(unreachable)).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Make a function that loads and then draws, unless a later call has drawn already. */
export function refresher(load, draw) {
  let started = 0;
  let drawn = 0;
  return async () => {
    const turn = ++started;
    const loaded = await load();
    if (turn < drawn) return;
    drawn = turn;
    draw(loaded);
  };
}

/** Tell every view that memory has changed. */
export const changed = () => dispatchEvent(new Event("memorychange"));

export const onChange = (listener) => addEventListener("memorychange", listener);
