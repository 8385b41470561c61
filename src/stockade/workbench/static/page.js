// What every part of the page uses. Text reaches the document only as text nodes.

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

export function button(attributes, action, ...children) {
  const node = element("button", { type: "button", ...attributes }, ...children);
  node.onclick = reporting(action);
  return node;
}

export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

export function complain(message) {
  byId("trouble").textContent = message;
  byId("trouble").hidden = !message;
}

// Shows the failure of an action, or clears an earlier one.
export const reporting = (action) => async (event) => {
  complain("");
  try {
    await action(event);
  } catch (error) {
    complain(error.message);
  }
};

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
  if (response.status === 401) {
    dispatchEvent(new Event("signed-out"));
    throw new Error("That token is not valid. Each start of the server prints new ones.");
  }
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Error(`Refused: ${detail}.`);
}

export const ask = async (...parts) => (await request(...parts)).json();
