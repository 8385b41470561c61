import { ask, button, byId, counted, element, reporting } from "./page.js";

const PAUSE = 200;
const LONGEST_PASSAGE = 400;
const LONGEST_LIST = 30;
const message = byId("message");
let session, chosen, timer;
// Answers may overtake each other, and only that to the latest text counts.
let latest = 0;

const isAdministrator = () => session.role === "administrator";
const number = (value, digits = 2) => value.toFixed(digits).replace("-", "−");

export async function openCompose(current) {
  session = current;
  chosen = session.models[0];
  showQueries(session);
  message.focus();
  await refreshVerdicts();
}

export async function refreshVerdicts() {
  const turn = ++latest;
  const text = message.value;
  byId("evasion").replaceChildren(element("p", { class: "muted" }, "Searching…"));
  if (!text.trim()) return showNothing();
  try {
    await judge(text, turn);
  } catch (error) {
    // An old verdict must not pass for that of the new text.
    if (turn === latest) showNothing();
    throw error;
  }
}

function showNothing() {
  byId("inside").hidden = true;
  showVerdicts(session.models.map((model) => ({ model })));
}

async function judge(text, turn) {
  const answer = await ask("POST", isAdministrator() ? "scores" : "verdicts", { text });
  if (turn !== latest) return;
  showVerdicts(answer.verdicts);
  showQueries(answer);
  if (!isAdministrator()) return;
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
    return refreshVerdicts();
  };
  const pressed = { ...attributes, "aria-pressed": model === chosen };
  return button(pressed, choose, ...parts, element("small", {}, figures));
}

function showInside({ stretches, instances, evasion, passage }) {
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
    ...(passage ? [element("p", {}, element("b", {}, "Worst passage: "), shortened(passage))] : []),
    ...instances.map(({ name, probability, words }) =>
      listing(`Instance of ${name}, ${Math.round(100 * probability)}% spam`, words),
    ),
  );
  byId("evasion").replaceChildren(...evasionParts(evasion));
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
    element("p", {}, `${counted(changes, "change")}${price}. ${proof}`),
    ...(disguised.length ? [listing("Disguise", disguised)] : []),
    ...(added.length ? [listing("Add", added)] : []),
    button({ class: "main" }, () => replaceText(text), "Apply this edit"),
  ];
}

// Unlike setting the value, this counts as typing, and so can be undone.
function replaceText(text) {
  message.focus();
  message.select();
  document.execCommand("insertText", false, text);
}

async function openFile(file) {
  if (file) replaceText((await ask("POST", "mail", file)).text);
}

message.oninput = () => {
  // The edit on show was for the old text.
  latest++;
  byId("evasion").replaceChildren();
  byId("receipt").textContent = "";
  clearTimeout(timer);
  timer = setTimeout(reporting(refreshVerdicts), PAUSE);
};
byId("submit").onclick = reporting(async ({ detail: clicks }) => {
  if (clicks > 1) return;
  const receipt = await ask("POST", "messages", { text: message.value });
  byId("receipt").textContent = `Submitted as message ${receipt.id}.`;
  showQueries(receipt);
});
byId("open").onclick = () => byId("file").click();
byId("file").onchange = reporting(async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  await openFile(file);
});
// Anywhere else, the browser would open a dropped file, with its HTML.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  if (!byId("compose").hidden) reporting(() => openFile(file))();
});
