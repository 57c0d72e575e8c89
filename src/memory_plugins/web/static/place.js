// What this tab shows. It is kept in the address, so that a reload, a link and Back all keep it.

export const operating = location.pathname.endsWith("/inspect");

/** `user` and `shared` are for operators. Each of the three is a string or null. */
export const place = {};

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  place.user = (operating && given.get("user")) || null;
  place.shared = (operating && !place.user && given.get("shared")) || null;
  place.conversation = given.get("conversation") || null;
}

function moved() {
  read();
  dispatchEvent(new Event("placechange"));
}

read();
addEventListener("hashchange", moved);

export const onMove = (listener) => addEventListener("placechange", listener);

export const linkTo = (to) =>
  `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value))}`;

export function go(to, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", linkTo(to));
  moved();
}

/** The parameters that name the memory on show, or null if an operator has chosen none. */
export function owner() {
  if (!operating) return {};
  return place.user ? { user_id: place.user } : place.shared && { shared: place.shared };
}

/** A record is changed in the memory that it came from, whatever the page shows by then. */
export function ownerOf(record) {
  if (!operating) return {};
  return record.shared ? { shared: record.shared } : { user_id: record.user_id };
}
