// A stored dataset: what it holds, another model for it, and more rows.

import { addressOf, go } from "../address.js";
import { at, exists, get, put, remove } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { nameField } from "../fields.js";
import { button, form } from "../live.js";
import { card } from "../parts.js";
import { settingsFields, settingsOf, suggested } from "../settings.js";
import data from "./data.js";

export default async function datasetView({ name, reload }) {
  const dataset = await get(at("datasets", name));

  async function work({ name: model }, element) {
    if (await exists(at("models", model))) throw new Error(`There is a model “${model}” already. Choose another name.`);
    await put(at("models", model), { dataset: name, ...settingsOf(element, dataset) });
    go(addressOf(model));
  }

  async function discard() {
    const text = "All its rows go, and cannot be brought back. A dataset that models use is not deleted.";
    if (!(await ask({ title: `Delete the dataset ${name}?`, text, action: "Delete", danger: true }))) return;
    await remove(at("datasets", name));
    go("#/");
  }

  const fields = [nameField("Name", dataset.models.length ? "" : name), settingsFields(dataset, suggested(dataset))];
  const users = dataset.models.map((model) => h("a.badge.plain", { href: addressOf(model) }, `Model ${model}`));
  return [
    h("div.title", h("h1", name), users, h("span.end", button("Delete dataset", discard))),
    await data({ dataset, reload }),
    h("div.halves", card("A new model", form({ submit: "Forecast", work }, fields))),
  ];
}
