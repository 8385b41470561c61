import { chart } from "./chart.js";
import { POLL, ask, attempt, button, byId, complain, counted, element, onPress, request } from "./page.js";

const PAGE = 50;
let oldest, timer, isOutOfTouch;
// Only the latest request for messages counts, or two could add the same ones.
let latest = 0;

export function openTeach() {
  attempt(byId("refresh"), listMessages);
  followTraining();
}

async function listMessages(before) {
  const turn = ++latest;
  const messages = await ask("GET", `messages?count=${PAGE}${before ? `&before=${before}` : ""}`);
  if (turn !== latest) return;
  if (!before) byId("messages").replaceChildren();
  byId("messages").append(...messages.map(item));
  oldest = messages.at(-1)?.id;
  byId("older").hidden = messages.length < PAGE;
  await showConflicts();
}

// Above the list, since a copy may be many pages down, and beside each copy that is listed.
async function showConflicts() {
  const groups = await ask("GET", "conflicts");
  const named = (ids) =>
    `Messages ${new Intl.ListFormat("en").format(ids.map(String))} are copies with different labels. ` +
    "The models learn from none of them until you relabel or delete one.";
  byId("conflicts").replaceChildren(...groups.map((ids) => element("p", { class: "warning" }, named(ids))));
  for (const note of byId("messages").querySelectorAll(".warning")) {
    const ids = groups.find((it) => it.includes(Number(note.dataset.id)));
    note.textContent = ids ? named(ids) : "";
  }
}

function item({ id, submitted, role, text, verdicts, label }) {
  const passed = Object.keys(verdicts).filter((model) => !verdicts[model]);
  const outcome = passed.length ? `delivered by ${passed.join(", ")}` : "stopped by every model";
  // Each button sets one state, so pressing it again undoes nothing.
  const choices = ["spam", "ham", null].map((name) =>
    button({ "aria-pressed": label === name }, () => relabel(name), name ?? "none"),
  );

  async function relabel(name) {
    await ask("PUT", `messages/${id}/label`, { label: name });
    for (const choice of choices) choice.ariaPressed = choice.textContent === (name ?? "none");
    await showConflicts();
  }

  async function erase() {
    if (!confirm(`Delete message ${id} for good?`)) return;
    await request("DELETE", `messages/${id}`);
    node.remove();
    await attempt(byId("refresh"), showConflicts);
  }

  const when = new Date(submitted).toLocaleString();
  const actions = ["Label:", ...choices, button({ class: "apart" }, erase, "Delete")];
  const node = element(
    "li",
    {},
    element("p", { class: "muted" }, `Message ${id}, by ${role}, ${when}: ${outcome}`),
    element("p", { class: "text", tabindex: 0 }, text),
    element("div", { class: "row", role: "group", "aria-label": `Label message ${id}` }, ...actions),
    element("p", { class: "warning", "data-id": id }),
  );
  return node;
}

// A failure is told once, and the asking goes on: retraining does not depend on this page.
async function followTraining() {
  const progress = await ask("GET", "training").catch((error) => {
    if (!isOutOfTouch || error.status === 401) complain(byId("training"), error);
    byId("training").textContent = "The state of the models is not known. Asking again…";
    byId("retrain").setAttribute("aria-disabled", false);
  });
  isOutOfTouch = !progress;
  if (progress) showTraining(progress);
  clearTimeout(timer);
  if (isOutOfTouch || progress.is_running) timer = setTimeout(followTraining, POLL);
}

function showTraining(progress) {
  byId("retrain").setAttribute("aria-disabled", progress.is_running);
  byId("retrain").hidden = byId("download").hidden = !progress.can_retrain;
  byId("training").textContent = described(progress);
  const earlier = ({ model }) => progress.before.find((curve) => curve.model === model);
  byId("curves").replaceChildren(...progress.after.map((curve) => chart(curve, earlier(curve))));
}

function described({ can_retrain, is_running, error, taught, before }) {
  if (!can_retrain) return "To retrain and see curves, start the workbench with labelled mail.";
  if (is_running) return "Retraining. The old models answer meanwhile.";
  if (error) return `Retraining failed, and the old models stay: ${error}`;
  const learnt = `The models have learnt from ${counted(taught, "labelled message")}.`;
  return before.length ? `Retrained. ${learnt} Dashed lines are from before.` : learnt;
}

async function download(name) {
  const href = URL.createObjectURL(await (await request("GET", name)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60 * POLL);
}

onPress(byId("retrain"), () => ask("POST", "training").finally(followTraining));
onPress(byId("export"), () => download("labelled.csv"));
onPress(byId("download"), () => download("model.skops"));
onPress(byId("refresh"), listMessages);
onPress(byId("older"), () => listMessages(oldest));
