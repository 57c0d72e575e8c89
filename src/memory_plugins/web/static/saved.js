// What the browser keeps between visits.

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
