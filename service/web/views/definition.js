// Changing a model's settings, with the memory that they would take.

import { addressOf, chosenSeries, go } from "../address.js";
import { post, put, remove } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { button, form, live } from "../live.js";
import { memoryReport } from "../memory.js";
import { card, lead } from "../parts.js";
import { settingsFields, settingsOf } from "../settings.js";

const WAITING = {
  queued: "These settings wait to be trained.",
  running: "These settings are being trained.",
  failed: "The training of these settings failed.",
  held: "These settings wait for the pin to be removed.",
};

export default function definition({ model, dataset, path }) {
  const settings = () => ({ dataset: dataset.name, ...settingsOf(fields, dataset) });

  async function work() {
    await put(path, settings());
    go(addressOf(model.name, "forecast", chosenSeries()));
  }

  async function discard() {
    const text = "Its versions, schedule and links go too, and cannot be brought back. The dataset stays.";
    if (!(await ask({ title: `Delete the model ${model.name}?`, text, action: "Delete", danger: true }))) return;
    await remove(path);
    go("#/");
  }

  const fields = form(
    { submit: "Save and train", work, beside: button("Delete model", discard) },
    model.version && model.pending && lead(`${WAITING[model.pending.status]} Version ${model.version} has others.`),
    settingsFields(dataset, model.pending ?? model),
  );
  const planned = live(async () => memoryReport((await post("plan", settings())).memory, dataset.series));
  fields.onchange = planned.reload;
  return h("div.aside.narrow", card("Settings", fields), card("Memory, as planned", planned));
}
