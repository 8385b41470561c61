import { chart } from "./chart.js";
import { ask, button, byId, counted, element, reporting, request } from "./page.js";

const PAGE = 50;
const POLL = 1000;
let oldest, timer;

export async function openTeach() {
  await Promise.all([listMessages(), followTraining()]);
}

async function listMessages(before) {
  const messages = await ask("GET", `messages?count=${PAGE}${before ? `&before=${before}` : ""}`);
  if (!before) byId("messages").replaceChildren();
  byId("messages").append(...messages.map(item));
  oldest = messages.at(-1)?.id;
  byId("older").hidden = messages.length < PAGE;
  byId("no-messages").hidden = byId("messages").childElementCount > 0;
}

function item({ id, submitted, role, text, verdicts, label }) {
  const passed = Object.keys(verdicts).filter((model) => !verdicts[model]);
  const outcome = passed.length ? `delivered by ${passed.join(", ")}` : "stopped by every model";
  const choices = ["spam", "ham"].map((name) =>
    button({ "aria-pressed": label === name, value: name }, () => relabel(name), name),
  );

  // Pressing the present label takes it away.
  async function relabel(name) {
    ({ label } = await ask("PUT", `messages/${id}/label`, { label: label === name ? null : name }));
    for (const choice of choices) choice.setAttribute("aria-pressed", choice.value === label);
  }

  const when = new Date(submitted).toLocaleString();
  return element(
    "li",
    {},
    element("p", { class: "muted" }, `Message ${id}, by ${role}, ${when}: ${outcome}`),
    element("p", { class: "text", tabindex: 0 }, text),
    element("div", { class: "row", role: "group", "aria-label": `Label message ${id}` }, "Label:", ...choices),
  );
}

async function followTraining() {
  const progress = await ask("GET", "training");
  byId("retrain").setAttribute("aria-disabled", progress.is_running);
  byId("retrain").hidden = byId("download").hidden = !progress.can_retrain;
  byId("training").textContent = described(progress);
  const earlier = ({ model }) => progress.before.find((curve) => curve.model === model);
  byId("curves").replaceChildren(...progress.after.map((curve) => chart(curve, earlier(curve))));
  clearTimeout(timer);
  if (progress.is_running) timer = setTimeout(reporting(followTraining), POLL);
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

byId("retrain").onclick = reporting(async () => {
  await ask("POST", "training");
  await followTraining();
});
byId("export").onclick = reporting(() => download("labelled.csv"));
byId("download").onclick = reporting(() => download("model.skops"));
byId("refresh").onclick = reporting(() => listMessages());
byId("older").onclick = reporting(() => listMessages(oldest));
