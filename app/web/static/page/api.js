// The HTTP API. The token travels in a header, so streams and files are read with fetch.

/** Kept for this tab only: localStorage would hand it to whatever listens on this port next. */
export function takeToken(text) {
  const token = /#token=(.+)/.exec(text)?.[1];
  if (token) sessionStorage.token = token;
  return Boolean(token);
}

export async function request(path, { headers, ...options } = {}) {
  const authorization = `Bearer ${sessionStorage.token ?? ""}`;
  const response = await fetch(path, { ...options, headers: { ...headers, authorization } }).catch(
    () => {
      throw new Error("The server cannot be reached.");
    },
  );
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const { status } = response;
  throw Object.assign(new Error(detail ?? `The server answered ${status}.`), { status });
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export async function post(path, fields = {}, files = []) {
  let options = { body: JSON.stringify(fields), headers: { "content-type": "application/json" } };
  if (files.length) {
    options = { body: new FormData() };
    for (const [name, value] of Object.entries(fields)) options.body.append(name, value ?? "");
    for (const file of files) options.body.append("files", file);
  }
  return (await request(path, { method: "POST", ...options })).json();
}

export const escapePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** Yields the events that arrive together, and the offset after them, until the run is at rest. */
export async function* stream(path, offset, signal) {
  const response = await request(`${path}/events?offset=${offset}`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const frames = (rest + piece.value).split("\n\n");
    rest = frames.pop();
    const events = [];
    for (const frame of frames) {
      const [start, id] = /^id: (\d+)\ndata: /.exec(frame) ?? [];
      if (!start) continue;
      offset = id;
      events.push(JSON.parse(frame.slice(start.length)));
    }
    if (events.length) yield [events, offset];
  }
}
