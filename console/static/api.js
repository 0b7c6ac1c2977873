// Talks to the console's server. The token stays in this origin's storage, which no other port can read.

const REDIAL_MS = 1000;

let given = new URLSearchParams(location.search).get("token");
let linkIs = () => {};

/** Read anew each time, so that a tab which signs in to a restarted console lets the others in too. */
const token = () => given ?? localStorage.getItem("token") ?? "";

/** After each call, `listener` hears "up", "down", or "locked" if the token is no longer good. */
export function watchLink(listener) {
  linkIs = listener;
}

export async function post(name, folder, fields = {}) {
  const response = await fetch(`/api/${name}?${new URLSearchParams({ folder })}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  }).catch(() => {
    linkIs("down");
    throw new Error("The console does not answer.");
  });
  linkIs(response.status === 401 ? "locked" : "up");
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `The console answered: ${response.statusText}.` }));
  throw new Error(error);
}

export const checkLink = () => post("session", "").catch(() => null);

/** Returns the folder that the console was started in. */
export async function signIn() {
  history.replaceState(null, "", "/");
  try {
    const session = await post("session", "");
    localStorage.setItem("token", session.token);
    return session.folder;
  } finally {
    given = null;
  }
}

/** Follows the stream at `path()`, and dials again whenever it breaks. Returns the function that ends it. */
export function follow(path, folder, { opened, heard, lost }) {
  let socket;
  let timer;
  const dial = () => {
    let problem = "Live updates have broken off. The page is trying again.";
    const address = `ws://${location.host}/stream/${path()}?${new URLSearchParams({ folder })}`;
    socket = new WebSocket(address, ["callboard", token() || "none"]);
    socket.onopen = opened;
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.error) problem = message.error;
      else heard(message);
    };
    socket.onclose = () => {
      lost(problem);
      checkLink();
      timer = setTimeout(dial, REDIAL_MS);
    };
  };
  dial();
  return () => {
    clearTimeout(timer);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  };
}
