import { element, shape } from "./page.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [38, 230, 8, 128];
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// One model's security curve, over the one that it had before if there is one.
export function chart(now, before) {
  const end = now.budgets.at(-1);
  const x = (cost) => LEFT + ((RIGHT - LEFT) * cost) / end;
  const y = (rate) => BOTTOM - (BOTTOM - TOP) * rate;
  const steps = (rates, kind) => {
    const path = rates.map((rate, at) => `H${x(now.budgets[at])}V${y(rate)}`).join("");
    return shape("path", { class: kind, d: `M${LEFT},${y(rates[0])}${path}` });
  };
  const label = (left, top, anchor, text) =>
    shape("text", { x: left, y: top, "text-anchor": anchor }, text);
  const change = (words) => (before ? `${words(before)} → ${words(now)}` : words(now));
  const costs = (figure) => {
    const amount = change((it) => it[figure].toFixed(1));
    return now.unit ? `${amount} ${now.unit}s` : `a cost of ${amount}`;
  };
  const figures = [
    `Our attack needs ${costs("hardness")} on average`,
    `Proven: at least ${costs("certified_hardness")}`,
    `Spam detected without attack: ${change((it) => percent(it.detection_rate[0]))}`,
    `Good mail flagged: ${change((it) => percent(it.false_positive_rate))}`,
  ];
  const plot = shape(
    "svg",
    { viewBox: "0 0 240 150", role: "img", "aria-label": `Security curve of ${now.model}` },
    ...[0, 0.5, 1].flatMap((rate) => [
      shape("path", { class: "grid", d: `M${LEFT},${y(rate)}H${RIGHT}` }),
      label(LEFT - 5, y(rate) + 4, "end", `${100 * rate}%`),
    ]),
    label(LEFT, BOTTOM + 16, "middle", "0"),
    label(RIGHT, BOTTOM + 16, "end", now.unit ? `${end} ${now.unit}s` : `cost ${end}`),
    ...(before ? [steps(before.detection_rate, "before")] : []),
    steps(now.certified_rate, "certified"),
    steps(now.detection_rate, "now"),
  );
  const caption = element("figcaption", {}, ...figures.map((line) => element("small", {}, line)));
  return element("figure", { class: "card" }, element("b", {}, now.model), plot, caption);
}
