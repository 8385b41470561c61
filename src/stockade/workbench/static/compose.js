import { noteSubmitted, replaceText, restoreDraft } from "./draft.js";
import { POLL, ask, attempt, button, byId, counted, element, onPress } from "./page.js";

const PAUSE = 200;
const LONGEST_PASSAGE = 400;
const LONGEST_LIST = 30;
const message = byId("message");
let session, chosen, timer;
// For each text that a trick made, the message that it was made from.
const untricked = new Map();
// Answers may overtake each other, and only that to the latest text counts.
let latest = 0;

const isAdministrator = () => session.role === "administrator";
const number = (value, digits = 2) => value.toFixed(digits).replace("-", "−");

export function openCompose(current) {
  session = current;
  chosen = session.models[0];
  const tricks = Object.entries(session.tricks);
  byId("tricks").replaceChildren(...tricks.map(([name, label]) => button({}, () => tryTrick(name), label)));
  byId("tricking").hidden = !tricks.length;
  showQueries(session);
  restoreDraft(session.role);
  message.focus();
  refreshVerdicts();
  setTimeout(followModels, POLL);
}

// Retraining may end at any time, and may have been started in another browser.
async function followModels() {
  // If the server is gone, the next action says so.
  const now = document.hidden ? session : await ask("GET", "session").catch(() => session);
  if (now.generation !== session.generation) {
    byId("tried").textContent = "";
    refreshVerdicts();
  }
  session = now;
  setTimeout(followModels, POLL);
}

export function refreshVerdicts() {
  attempt(byId("verdicts"), judgeLatest);
}

async function judgeLatest() {
  const turn = ++latest;
  const text = message.value;
  byId("evasion").replaceChildren(element("p", { class: "muted" }, "Searching…"));
  if (!text.trim()) return showNothing();
  try {
    await judge(text, turn);
  } catch (error) {
    if (turn !== latest) return;
    // An old verdict must not pass for that of the new text.
    showNothing();
    throw error;
  }
}

function showNothing() {
  byId("inside").hidden = true;
  byId("passages").replaceChildren();
  showVerdicts(session.models.map((model) => ({ model })));
}

async function judge(text, turn) {
  const answer = await ask("POST", isAdministrator() ? "scores" : "verdicts", { text });
  if (turn !== latest) return;
  showVerdicts(answer.verdicts);
  showQueries(answer);
  if (!isAdministrator()) return;
  byId("passages").replaceChildren(...answer.passages.filter((it) => it.text).map(passage));
  const explanation = await ask("POST", "explanation", { text, model: chosen });
  if (turn === latest) showInside(explanation);
}

function showQueries({ queries, tester_queries: theirs }) {
  const own = counted(queries, "query", "queries");
  byId("queries").textContent = theirs === undefined ? own : `${own}; testers have made ${theirs}`;
}

function showVerdicts(verdicts) {
  const focused = document.activeElement.dataset.model;
  const cards = verdicts.map(card);
  byId("verdicts").replaceChildren(...cards);
  cards.find((it) => it.dataset.model === focused)?.focus();
}

function card({ model, flagged, score, threshold }) {
  const verdict = flagged === undefined ? "waiting" : flagged ? "spam" : "ham";
  const attributes = { class: `card ${verdict}`, "data-model": model };
  const parts = [
    element("span", {}, model),
    element("strong", {}, { waiting: "–", spam: "Spam", ham: "Delivered" }[verdict]),
  ];
  if (!isAdministrator()) return element("div", attributes, ...parts);
  const digits = Math.abs(score - threshold) < 0.01 ? 4 : 2;
  const figures =
    score === undefined ? "" : `Score ${number(score, digits)}, threshold ${number(threshold, digits)}`;
  const choose = () => {
    chosen = model;
    refreshVerdicts();
  };
  const pressed = { ...attributes, "aria-pressed": model === chosen };
  return button(pressed, choose, ...parts, element("small", {}, figures));
}

function showInside({ stretches, instances, evasion }) {
  const largest = Math.max(...new Set(stretches.map((it) => Math.abs(it.effect))));
  const marked = ({ text, effect }) => {
    if (!effect) return text;
    const strength = Math.abs(effect) > largest / 2 ? "strongly" : "";
    const kind = `${effect > 0 ? "raises" : "lowers"} ${strength}`;
    return element("mark", { class: kind, title: number(effect) }, text);
  };
  byId("inside").hidden = false;
  byId("inside-title").textContent = `As ${chosen} reads it`;
  byId("marked").replaceChildren(...stretches.map(marked));
  byId("instances").replaceChildren(
    ...instances.map(({ name, probability, words }) =>
      listing(`Instance of ${name}, ${Math.round(100 * probability)}% spam`, words),
    ),
  );
  byId("evasion").replaceChildren(...evasionParts(evasion));
}

function passage({ model, text, decided }) {
  const title = decided
    ? `The passage that decided for ${model}: `
    : `The worst passage for ${model}, which is not enough alone: `;
  return element("p", {}, element("b", {}, title), element("q", {}, shortened(text)));
}

function shortened(text) {
  const half = LONGEST_PASSAGE / 2;
  return text.length > LONGEST_PASSAGE ? `${text.slice(0, half)} … ${text.slice(-half)}` : text;
}

function listing(title, words) {
  const more = words.length > LONGEST_LIST ? ` and ${words.length - LONGEST_LIST} more` : "";
  const shown = words.slice(0, LONGEST_LIST).join(", ") || "no known words";
  return element("p", {}, element("b", {}, `${title}: `), shown + more);
}

function evasionParts({ status, cost, lower_bound: bound, budget, text, disguised, added }) {
  const outcomes = {
    missed: `${chosen} delivers this message as it is.`,
    safe: `Proven: no edit that costs up to ${budget} gets this message past ${chosen}.`,
    unknown: `We found none that costs up to ${budget}. That does not show that there is none.`,
  };
  if (status !== "evaded") return [element("p", {}, outcomes[status])];
  const proof = bound >= cost ? "Nothing cheaper exists." : "A cheaper one may exist.";
  const changes = disguised.length + added.length;
  const price = cost === changes ? "" : `, at a cost of ${number(cost)}`;
  return [
    element("p", {}, `${counted(changes, "changed word")}${price}. ${proof}`),
    ...(disguised.length ? [listing("Disguise", disguised)] : []),
    ...(added.length ? [listing("Add", added)] : []),
    button({ class: "main" }, () => replaceText(text), "Apply this edit"),
  ];
}

async function tryTrick(trick) {
  const shown = message.value;
  // Each trick starts from the message itself, and not from what another one made of it.
  const text = untricked.get(shown) ?? shown;
  const tricked = await ask("POST", "trick", { text, trick, model: chosen });
  if (message.value !== shown) throw new Error("The message changed meanwhile; try again.");
  replaceText(tricked.text);
  untricked.set(message.value, text);
  const unseen = trick === "hidden_html" ? " The box shows what the models read of that mail." : "";
  const outcome = `Delivered by ${tricked.delivered_by.join(", ") || "no model"}.`;
  byId("tried").textContent = `Tried against ${chosen}: ${tricked.variant}. ${outcome}${unseen}`;
}

async function submit() {
  const text = message.value;
  const receipt = await ask("POST", "messages", { text }).catch((error) => {
    throw Object.assign(error, { message: `The message was not stored. ${error.message}` });
  });
  noteSubmitted(text, receipt);
  showQueries(receipt);
}

function openFile(file) {
  attempt(byId("open"), async () => {
    // A browser may report no more than a broken connection if the server refuses an upload.
    const limit = session.largest_mail;
    if (file.size > limit) throw new Error(`That file is too large; the limit is ${counted(limit, "byte")}.`);
    replaceText((await ask("POST", "mail", file)).text);
  });
}

message.addEventListener("input", () => {
  // The edit on show was for the old text.
  latest++;
  byId("evasion").replaceChildren();
  byId("tried").textContent = "";
  clearTimeout(timer);
  timer = setTimeout(refreshVerdicts, PAUSE);
});
onPress(byId("submit"), submit);
byId("open").onclick = ({ detail: clicks }) => clicks > 1 || byId("file").click();
byId("file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) openFile(file);
};
// Anywhere else, the browser would open a dropped file, with its HTML.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  if (!byId("compose").hidden) openFile(file);
});
