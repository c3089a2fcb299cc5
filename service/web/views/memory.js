// How far back the forecast looks, and what accuracy more or less memory would buy.

import { get } from "../api.js";
import { linear } from "../axes.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { count, percent } from "../format.js";
import { live } from "../live.js";
import { memoryReport } from "../memory.js";
import { card, lead, notes } from "../parts.js";
import comparison from "./comparison.js";

async function lookback(path) {
  const found = await get(`${path}/lookback`);
  const { profile, receptive_field: field, probed_steps: reach } = found;
  // Far back, an entry stands for several lags.
  const points = profile.map(({ lag, through, share }) => [lag, share / (through - lag + 1)]);
  return [
    lead(`The last ${count(found.steps, "step")} (${found.span}) hold 95% of the forecast’s sensitivity to the past.`),
    chart({
      label: "Sensitivity by lag",
      axis: linear([0.5, reach + 0.5], { whole: true }),
      layers: [{ name: "Share of the sensitivity", mark: "bars", tone: "blue", points }],
      region: field && { name: "Receptive field", from: 0.5, to: Math.min(field, reach) + 0.5 },
      format: percent,
      zero: true,
      height: 240,
      caption: "Steps back",
    }),
    notes(found.notes),
  ];
}

export default function memory(context) {
  const { model, dataset, path } = context;
  const report = card("Memory", memoryReport(model.memory, dataset.series));
  return [
    h(
      "div.aside",
      card(
        "Lookback",
        live(() => lookback(path)),
      ),
      report,
    ),
    comparison(context),
  ];
}
