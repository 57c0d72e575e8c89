// What the browser keeps between visits.

/** A browser may block its storage, or have filled it. Then things last as long as the page. */
function keptIn(storage) {
  const unsaved = new Map();
  return {
    get(name) {
      try {
        return unsaved.get(name) ?? window[storage].getItem(`memory-plugins.${name}`);
      } catch {
        return null;
      }
    },
    set(name, value) {
      try {
        window[storage].setItem(`memory-plugins.${name}`, value);
        unsaved.delete(name);
      } catch {
        unsaved.set(name, value);
      }
    },
    lasts: (name) => !unsaved.has(name),
  };
}

export const saved = keptIn("localStorage");
export const savedInTab = keptIn("sessionStorage");

// crypto.randomUUID is missing on plain HTTP away from localhost.
export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

export function savedId(name) {
  if (!saved.get(name)) saved.set(name, randomId());
  return saved.get(name);
}
