// The chart of one series: actuals, and a forecast with its intervals.

import { get } from "./api.js";
import { periods } from "./axes.js";
import { chart, column } from "./chart.js";

export const QUANTILES = "0.025,0.1,0.25,0.75,0.9,0.975";

const INTERVALS = [
  ["95%", "0.025", "0.975", "outer"],
  ["80%", "0.1", "0.9", "middle"],
  ["50%", "0.25", "0.75", "inner"],
];

/** The latest `past` steps of a series and its forecast. `refusal` says why, if it has no forecast. */
export async function pastAndFuture(path, series, past) {
  const rows = await get(`${path}/table`, { series, past, quantiles: QUANTILES });
  const ahead = rows.filter((row) => row.mean != null);
  const refusal =
    !ahead.length &&
    (await get(`${path}/forecast`, { series }).then(
      () => null,
      (problem) => problem,
    ));
  return { past: rows.slice(0, rows.length - ahead.length), ahead, refusal };
}

/** `beside` is a further line to compare with, as `[column, name]`. */
export function fan(label, rows, { mean = "Forecast", beside, region } = {}) {
  const has = (name) => rows.some((row) => row[name] != null);
  // The forecast opens from the last actual, so that even one step shows as a fan.
  const origin = rows.findIndex((row) => row.mean != null) - 1;
  const isOpening = origin >= 0 && rows[origin].y != null;
  const ahead = (...names) =>
    column(rows, ...names).map((point, at) =>
      isOpening && at === origin ? [at, ...names.map(() => rows[at].y)] : point,
    );
  const drawn = (name, mark, tone, ...names) =>
    has(names[0]) && { name, mark, tone, points: ahead(...names), silentAt: isOpening && origin };
  const layers = [
    ...INTERVALS.map(([share, low, high, tone]) => drawn(`${share} interval`, "band", tone, low, high)),
    beside && drawn(beside[1], "line", "dashed", beside[0]),
    drawn(mean, "line", "blue", "mean"),
    { name: "Actual", mark: "line", tone: "ink", points: column(rows, "y") },
  ];
  return chart({
    label,
    axis: periods(rows.map((row) => row.ds)),
    layers: layers.filter(Boolean),
    region,
    height: 380,
  });
}
