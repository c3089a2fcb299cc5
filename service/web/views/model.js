// The frame around a model's tabs: its name, its training, and the tabs themselves.

import { addressOf, chosenSeries } from "../address.js";
import { at, get, post } from "../api.js";
import { h } from "../dom.js";
import { count, step } from "../format.js";
import { button, live } from "../live.js";
import { badge, baselineBadge, empty, failure } from "../parts.js";
import { isActive, progress } from "../progress.js";

// Each is a module of this folder.
const TABS = {
  forecast: "Forecast",
  scenario: "What if",
  totals: "Totals",
  backtest: "Backtest",
  record: "Track record",
  memory: "Memory",
  versions: "Versions",
  schedule: "Schedule",
  data: "Data",
  definition: "Settings",
  share: "Share",
};
const WITHOUT_VERSION = ["schedule", "data", "definition"];

function tabs(name, current) {
  const link = ([tab, title]) => {
    const onclick = ({ target }) => (target.href = addressOf(name, tab, chosenSeries()));
    return h("a", { href: addressOf(name, tab), "aria-current": tab === current && "page", onclick }, title);
  };
  const bar = h("nav.tabs", { "aria-label": "Model" }, Object.entries(TABS).map(link));
  requestAnimationFrame(() => (bar.scrollLeft = bar.querySelector("[aria-current]").offsetLeft - bar.clientWidth / 2));
  return bar;
}

function training({ model: { job, version }, path, reload }, done) {
  if (isActive(job)) {
    const cancel = () => post(`jobs/${job.id}/cancel`);
    return progress({ title: "Training", path: `jobs/${job.id}`, work: job, cancel, done });
  }
  if (version && job?.status !== "failed") return null;
  const again = button("Train again", () => post(`${path}/train`).then(reload));
  return failure(job?.status === "failed" ? `The training failed: ${job.error}` : "No training has finished.", again);
}

export default async function modelView({ name, tab, reload }) {
  if (!Object.hasOwn(TABS, tab)) tab = "forecast";
  const path = at("models", name);
  const [model, module] = await Promise.all([get(path), import(`./${tab}.js`)]);
  const version = model.version && (await get(`${path}/versions/${model.version}`));
  // The form starts from the settings that wait, which may name another dataset.
  const dataset = await get(at("datasets", ((tab === "definition" && model.pending) || model).dataset));
  const context = { model, version, dataset, path, reload };
  const { architecture, horizon } = version?.blueprint ?? model;

  const body = live(async () => {
    if (version || WITHOUT_VERSION.includes(tab)) return module.default(context);
    return empty("No forecast yet", "It appears here as soon as a training has finished.");
  });
  let isEdited = false;
  body.addEventListener("input", ({ target }) => (isEdited ||= Boolean(target.form)));
  const ended = () => (isEdited ? status.replaceChildren(button("The training has ended. Show it", reload)) : reload());
  const status = h("div", training(context, ended));

  const summary = [
    architecture,
    `${count(horizon, step(dataset.freq).unit)} ahead`,
    count(dataset.series, "series", "series"),
  ];
  return [
    h(
      "div.title",
      h("h1", name),
      version && badge(`Version ${model.version}${model.pinned ? ", pinned" : ""}`),
      baselineBadge(model),
      h("span.muted.end", summary.join(" · ")),
    ),
    tabs(name, tab),
    status,
    body,
  ];
}
