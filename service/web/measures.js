// What backtests and issued forecasts share: measures overall, by step and by series, and forecasts beside actuals.

import { linear } from "./axes.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { fan } from "./fan.js";
import { choice } from "./fields.js";
import { count, percent, ratio, signedPercent } from "./format.js";
import { live } from "./live.js";
import { paged } from "./paging.js";
import { card, figures, lead, notes, table } from "./parts.js";
import { chooser } from "./series.js";

const MOST_POINTS = 2000;

const MEASURES = {
  sql: ["Quantile loss", ratio, "The error of all nine deciles, scaled like MASE. Lower is better."],
  mase: ["MASE", ratio, "The median’s error, over that of repeating the last season on earlier rows. Lower is better."],
  wape: ["WAPE", percent, "The median’s errors as a share of the actuals. Lower is better."],
  bias: ["Bias", signedPercent, "Above zero, the forecasts were too high."],
  coverage: ["80% coverage", percent, "The share of actuals inside the 80% interval. The aim is 80%."],
};

const measureChoice = (label) =>
  choice(
    label,
    Object.entries(MEASURES).map(([name, [title]]) => [name, title]),
    {},
  );
const chosen = (control) => control.querySelector("select").value;

/** The measures that `own` has, each beside seasonal naive's where `naive(name)` gives one. */
export function headline(own, naive) {
  const shown = Object.entries(MEASURES).filter(([name]) => name in own);
  return shown.map(([name, [title, format, meaning]]) => [
    h("abbr", { title: meaning }, title),
    format(own[name]),
    naive(name) != null && `seasonal naive ${format(naive(name))}`,
  ]);
}

function byStep({ by_step: steps }) {
  const measure = measureChoice("Measure");
  const drawn = live(async () => {
    const [title, format] = MEASURES[chosen(measure)];
    const line = (name, tone, key) => ({ name, tone, mark: "line", points: steps.map((row) => [row.step, row[key]]) });
    const layers = [
      line("Seasonal naive", "dashed", `naive_${chosen(measure)}`),
      line("Model", "blue", chosen(measure)),
    ];
    return chart({
      label: `${title} by step ahead`,
      axis: linear(
        steps.map((row) => row.step),
        { whole: true, margin: 0.02 },
      ),
      layers: layers.filter(({ points }) => points.some(([, value]) => value != null)),
      format,
      zero: true,
      height: 220,
      caption: "Steps ahead",
    });
  });
  measure.onchange = drawn.reload;
  return card({ heading: "By step ahead", beside: measure }, drawn);
}

/** `ranking` is the path of the measures by series, and `forecasts(series)` gives a series' rows. */
export function judgement({ summary, ranking, forecasts }) {
  const { detail, pick } = chooser(async (series) => {
    const latest = new Map((await forecasts(series)).map((row) => [row.ds, row])); // of overlapping forecasts
    const all = [...latest.values()];
    const rows = all.slice(0, all.findLastIndex((row) => row.y != null) + 1).slice(-MOST_POINTS);
    const label = `Forecasts of ${series} beside its actuals`;
    return card(
      series,
      rows.length
        ? fan(label, rows, { beside: ["seasonal_naive", "Seasonal naive"] })
        : lead("It has no forecasts to judge."),
    );
  });
  const sort = measureChoice("Worst by");
  const columns = [
    ["Series", (row) => pick(row.unique_id), "text"],
    ...Object.entries(MEASURES).map(([name, [title, format]]) => [title, (row) => format(row[name])]),
  ];
  const ranked = paged({
    source: () => [ranking, { sort: chosen(sort) }],
    search: "Search series",
    controls: sort,
    limit: 10,
    render: (items) => table(columns, items),
  });
  const undefinedFor = Object.entries(summary.undefined).filter(([, series]) => series > 0);
  return [
    figures(headline(summary.overall, (name) => summary.overall[`naive_${name}`])),
    notes(
      undefinedFor.map(
        ([name, series]) => `${MEASURES[name][0]} is undefined for ${count(series, "series", "series")}.`,
      ),
    ),
    h("div.halves", card("By series", ranked), detail),
    byStep(summary),
  ];
}
