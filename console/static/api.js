// Talks to the console's server. The token stays in this origin's storage, which no other port can read.

const given = new URLSearchParams(location.search).get("token");
let token = given ?? localStorage.getItem("token") ?? "";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function send(path, folder, fields, signal) {
  const response = await fetch(`${path}?${new URLSearchParams({ folder })}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(fields),
    signal,
  }).catch(() => {
    throw new Refusal("The console does not answer. Start it again with `callboard console`.", 0);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The console answered: ${response.statusText}.` }));
  throw new Refusal(error, response.status);
}

export async function post(name, folder, fields = {}) {
  return (await send(`/api/${name}`, folder, fields)).json();
}

/** Returns the folder that the console was started in. */
export async function signIn() {
  history.replaceState(null, "", "/");
  const session = await post("session", "");
  localStorage.setItem("token", (token = session.token));
  return session.folder;
}

/** Server-sent events, read through fetch because EventSource cannot send the token in a header. */
async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const whole = (rest + chunk.value).split("\n\n");
    rest = whole.pop();
    for (const message of whole) yield JSON.parse(message.slice("data: ".length));
  }
}

/** Follows a stream, and dials again whenever it breaks. Returns the function that ends it. */
export function follow(name, folder, { fields = () => ({}), opened, heard, lost }) {
  const control = new AbortController();
  (async () => {
    while (!control.signal.aborted) {
      let problem = new Refusal("The console has stopped.", 0);
      try {
        const response = await send(`/stream/${name}`, folder, fields(), control.signal);
        opened();
        for await (const message of messages(response)) {
          if (message.error) throw new Refusal(message.error, 0);
          heard(message);
        }
      } catch (error) {
        if (error instanceof Refusal) problem = error;
      }
      if (control.signal.aborted) return;
      lost(problem);
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  })();
  return () => control.abort();
}
