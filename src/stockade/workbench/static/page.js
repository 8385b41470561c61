// What every part of the page uses. Text reaches the document only as text nodes.

export const POLL = 1000;

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (attributes, action, ...children) =>
  onPress(element("button", { type: "button", ...attributes }, ...children), action);

// One action at a time: a double click, or a press while the last one runs, does nothing more.
export function onPress(node, action) {
  let isRunning = false;
  node.onclick = async ({ detail: clicks }) => {
    if (clicks > 1 || isRunning || node.ariaDisabled === "true") return;
    isRunning = true;
    await attempt(node, action);
    isRunning = false;
  };
  return node;
}

export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

const troubles = new WeakMap();

// Shows an error under the row of `place`, until it is dismissed or the same action succeeds.
export function complain(place, error) {
  if (error.status === 401 && !byId("who").hidden) return dispatchEvent(new Event("expired"));
  const dismiss = button({}, () => trouble.remove(), "Dismiss");
  const trouble = element("p", { class: "trouble", role: "alert" }, element("span", {}, error.message), dismiss);
  troubles.get(place)?.remove();
  troubles.set(place, trouble);
  (place.closest(".row") ?? place).after(trouble);
  trouble.scrollIntoView({ block: "nearest" });
}

export async function attempt(place, action) {
  const earlier = troubles.get(place);
  try {
    await action();
    earlier?.remove();
  } catch (error) {
    complain(place, error);
  }
}

export async function request(method, path, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = { Authorization: `Bearer ${sessionStorage.token ?? ""}` };
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, {
    method,
    headers,
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response;
  const { status, statusText } = response;
  const { detail } = await response.json().catch(() => ({ detail: statusText }));
  const invalid = "That token is not valid. Each start of the server prints new ones.";
  throw Object.assign(new Error(status === 401 ? invalid : `Refused: ${detail}.`), { status });
}

export const ask = async (...parts) => (await request(...parts)).json();
