// From a file to a model, and the models that there are.

import { addressOf, go } from "../address.js";
import { at, exists, put } from "../api.js";
import { fill, h } from "../dom.js";
import { dropZone } from "../drop.js";
import { nameField } from "../fields.js";
import { bytes, count, number, period, ratio, step } from "../format.js";
import { button, form, live } from "../live.js";
import { paged } from "../paging.js";
import { badge, baselineBadge, card, table } from "../parts.js";
import { isActive } from "../progress.js";
import { reading } from "../reading.js";
import { settingsFields, settingsOf, suggested } from "../settings.js";

const isTaken = async (name) => (await exists(at("datasets", name))) || exists(at("models", name));

async function freeName(file) {
  const words = file.name
    .normalize()
    .split(".")[0]
    .match(/[\p{L}\p{N}_]+/gu) ?? ["data"];
  const stem = [...words.join("-")].slice(0, 40).join("");
  for (let copy = 1; ; copy++) {
    const name = copy > 1 ? `${stem}-${copy}` : stem;
    if (!(await isTaken(name))) return name;
  }
}

/** Nothing is stored until the form is sent, and nothing that was there before is ever replaced. */
async function fromFile(file) {
  const unused = await freeName(file);
  let stored; // the dataset made by an attempt whose settings were then refused
  const upload = (name, options) => put(at("datasets", name), file, { ...options, force: name === stored });

  const next = (report, options) => {
    async function work({ name }, element) {
      const settings = settingsOf(element, report);
      if (name !== stored && (await isTaken(name))) throw new Error(`The name “${name}” is taken. Choose another.`);
      await upload(name, options);
      stored = name;
      await put(at("models", name), { dataset: name, ...settings });
      go(addressOf(name));
    }
    const fields = [nameField("Name", stored ?? unused), settingsFields(report, suggested(report))];
    return card("What to forecast", form({ submit: "Forecast", work }, fields));
  };
  return reading({ file, read: (options) => upload(stored ?? unused, { ...options, dry_run: true }), next });
}

function state(model) {
  if (isActive(model.job)) return badge("Training", "busy");
  return model.job?.status === "failed" ? badge("Training failed", "bad") : baselineBadge(model);
}

const MODELS = [
  ["Model", (model) => h("a", { href: addressOf(model.name) }, model.name), "text"],
  ["Dataset", (model) => model.dataset, "text"],
  ["Architecture", (model) => model.architecture, "text"],
  ["Horizon", (model) => number(model.horizon)],
  ["Version", (model) => number(model.version)],
  ["MASE", (model) => ratio(model.scores?.mase)],
  ["Memory", (model) => bytes(model.memory?.total_bytes)],
  ["State", state, "text"],
];

const DATASETS = [
  ["Dataset", (dataset) => h("a", { href: `#/${at("datasets", dataset.name)}` }, dataset.name), "text"],
  ["Step", (dataset) => step(dataset.freq).unit, "text"],
  ["Series", (dataset) => number(dataset.series)],
  ["Values", (dataset) => number(dataset.values)],
  ["Last value", (dataset) => period(dataset.last)],
  ["Used by", (dataset) => count(dataset.models.length, "model")],
];

const listing = (title, path, columns, nothing) =>
  card(title, paged({ source: () => [path], render: (items) => table(columns, items), nothing }));

export default function home() {
  const chosen = h("div");
  const take = (file) =>
    fill(
      chosen,
      live(() => fromFile(file)),
    );
  const sample = async () => take(new File([await (await fetch("static/sales.csv")).blob()], "sales.csv"));
  return [
    h(
      "div.welcome",
      h("h1", "From a file to a forecast"),
      dropZone("Drop a file here, or choose one", take),
      h("p.muted", "It needs a column of times and one of values. ", button("Try a sample", sample, "link")),
    ),
    chosen,
    listing("Models", "models", MODELS, "No models yet. Drop a file to make the first."),
    listing("Datasets", "datasets", DATASETS, "No datasets yet."),
  ];
}
