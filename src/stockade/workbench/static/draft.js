// The text in the message box: kept across reloads, and replaced in steps that can be undone.

import { byId, onPress } from "./page.js";

const message = byId("message");
const [undone, done] = [[], []];
let role, placed;

// The tab keeps it, and forgets it when it closes.
export const keptDraft = () => JSON.parse(sessionStorage.draft ?? "{}");

function keep(receipt = "") {
  byId("receipt").textContent = receipt;
  try {
    sessionStorage.draft = JSON.stringify({ role, text: message.value, receipt });
  } catch {
    sessionStorage.removeItem("draft");
    byId("receipt").textContent = "This draft is too large to survive a reload.";
  }
}

// Another role's draft is erased unseen.
export function restoreDraft(current) {
  const kept = keptDraft();
  const { text = "", receipt } = kept.role === current ? kept : {};
  role = current;
  message.value = text;
  keep(receipt);
  if (text && !receipt) byId("receipt").textContent = "Your draft is back. It was not stored for review.";
}

export function noteSubmitted(text, { id, is_new: isNew }) {
  if (text === message.value) keep(`${isNew ? "Submitted" : "Already submitted"} as message ${id}.`);
  else byId("receipt").textContent = `The text before your last change is message ${id}.`;
}

// The browser could undo an insertion itself, but lays the page out anew for each line of one.
export function replaceText(text) {
  undone.length = 0;
  move([text], done);
  byId("undo").scrollIntoView({ block: "nearest" });
}

function move(from, to) {
  if (!from.length) return;
  to.push(message.value);
  message.value = from.pop();
  placed = message.value;
  byId("undo").setAttribute("aria-disabled", !done.length);
  byId("redo").setAttribute("aria-disabled", !undone.length);
  message.dispatchEvent(new Event("input"));
}

message.addEventListener("input", () => keep());
onPress(byId("undo"), () => move(done, undone));
onPress(byId("redo"), () => move(undone, done));
addEventListener("keydown", (event) => {
  const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
  // What has been typed since is the browser's to undo.
  if (!["z", "y"].includes(key) || byId("compose").hidden || message.value !== placed) return;
  const [from, to] = key === "z" && !event.shiftKey ? [done, undone] : [undone, done];
  if (from.length) event.preventDefault();
  move(from, to);
});
