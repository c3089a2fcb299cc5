import { addressOf } from "../address.js";
import { h } from "../dom.js";
import { download } from "../download.js";
import { fan, pastAndFuture } from "../fan.js";
import { choice } from "../fields.js";
import { count, interval, number, period, step } from "../format.js";
import { live } from "../live.js";
import { headline } from "../measures.js";
import { memoryReport } from "../memory.js";
import { card, failure, figures, more, notes, table } from "../parts.js";
import { withSeries } from "../series.js";

const MOST_STEPS = 10_000;

const VALUES = [
  ["Time", (row) => period(row.ds), "text"],
  ["Mean", (row) => number(row.mean)],
  ["80% interval", (row) => interval(row["0.1"], row["0.9"])],
  ["95% interval", (row) => interval(row["0.025"], row["0.975"])],
];

function receptiveField(past, { receptive_field: steps, receptive_field_span: span }) {
  const to = past.length - 1;
  return steps && to > 0 && { name: `Receptive field (${span})`, from: Math.max(past.length - steps, 0), to };
}

export default async function forecast(context) {
  const { model, version, dataset, path } = context;
  const { horizon } = version.blueprint;
  const usual = Math.min(Math.max(4 * horizon, (model.memory.receptive_field ?? 0) + horizon, 60), MOST_STEPS);
  const spans = [...new Set([3 * horizon, usual, 5 * usual, MOST_STEPS])].filter((steps) => steps <= MOST_STEPS);
  let shown = usual;

  async function draw(series) {
    const { past, ahead, refusal } = await pastAndFuture(path, series, shown);
    const isShort = ahead.length > 0 && ahead.length < horizon;
    const remedy = (isShort || refusal?.skipped?.[0]?.columns.length > 0) && [
      h("a", { href: addressOf(model.name, "data") }, "Add the future rows"),
      h("a", { href: addressOf(model.name, "definition") }, "Set a default"),
    ];
    return [
      refusal && failure(refusal.message, h("div.actions", remedy)),
      isShort &&
        failure(`The known columns run out after step ${ahead.length} of ${horizon}.`, h("div.actions", remedy)),
      fan(`Forecast of ${series}`, [...past, ...ahead], { region: receptiveField(past, model.memory) }),
      ahead.length > 0 && more("Values", table(VALUES, ahead)),
    ];
  }

  async function panel(series) {
    const drawn = live(() => draw(series));
    const onchange = ({ target }) => {
      shown = Number(target.value);
      drawn.reload();
    };
    const options = spans.map((steps) => [steps, count(steps, step(dataset.freq).unit)]);
    const save = download("Download", `${model.name}-${series}`, `${path}/forecast`, { query: { series } });
    return card({ heading: series, beside: [choice("History", options, { value: shown, onchange }), save] }, drawn);
  }

  const { scores } = model;
  const held = scores && [
    "Held out",
    count(scores.windows, "window"),
    `of ${count(scores.series, "series", "series")}`,
  ];
  return [
    await withSeries(context, panel, card("Memory", memoryReport(model.memory, dataset.series))),
    scores && figures([...headline(scores, (name) => scores.seasonal_naive[name]), held]),
    notes(model.notes),
  ];
}
