// Was it right?

import { addressOf } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { download } from "../download.js";
import { QUANTILES } from "../fan.js";
import { choice } from "../fields.js";
import { count, interval, number, period } from "../format.js";
import { live } from "../live.js";
import { judgement } from "../measures.js";
import { card, empty, lead, table } from "../parts.js";

const MOST_ANOMALIES = 50;
const COVERAGES = [
  ["0.98", "98% interval"],
  ["0.95", "95% interval"],
  ["0.8", "80% interval"],
];

function anomalies({ model, path }) {
  const columns = [
    ["Series", (row) => h("a", { href: addressOf(model.name, "forecast", row.unique_id) }, row.unique_id), "text"],
    ["Time", (row) => period(row.ds), "text"],
    ["Actual", (row) => h("b", number(row.y))],
    ["Forecast", (row) => number(row.mean)],
    ["Interval", (row) => interval(row.lower, row.upper)],
    ["Made from", (row) => period(row.cutoff)],
  ];
  const coverage = choice("Outside the", COVERAGES, { onchange: () => list.reload() });
  const list = live(async () => {
    const query = { coverage: coverage.querySelector("select").value };
    const rows = await get(`${path}/anomalies`, query);
    if (!rows.length) return lead("Every actual lay inside its interval.");
    const latest = rows.sort((a, b) => Date.parse(b.ds) - Date.parse(a.ds)).slice(0, MOST_ANOMALIES);
    const label = `Download ${count(rows.length, "anomaly", "anomalies")}`;
    return [table(columns, latest), download(label, `${model.name}-anomalies`, `${path}/anomalies`, { query })];
  });
  return card({ heading: "Latest anomalies", beside: coverage }, list);
}

export default async function record(context) {
  const { model, path } = context;
  const summary = await get(`${path}/accuracy`);
  if (!summary.overall.values) {
    const link = h("a", { href: addressOf(model.name, "data") }, "Add rows");
    return empty(
      "Nothing to judge yet",
      "Forecasts are kept as they were issued, and scored as their actuals arrive.",
      link,
    );
  }
  const forecasts = (series) => get(`${path}/issued`, { series, quantiles: QUANTILES });
  return [
    h(
      "div.title",
      h("h2", `${count(summary.overall.values, "forecast value")} as issued, beside what happened`),
      h("span.end", download("Download them", `${model.name}-issued`, `${path}/issued`)),
    ),
    judgement({ summary, ranking: `${path}/accuracy/series`, forecasts }),
    anomalies(context),
  ];
}
