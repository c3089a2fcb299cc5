// An axis maps a value to a share of the plot, from 0 to 1, and offers about `most` ticks as [value, label].

import { compact, exact, period } from "./format.js";

export function linear(values, { format, whole = false, margin = 0 } = {}) {
  let [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const isFlat = high - low <= 1e-9 * Math.abs(high);
  const room = isFlat ? Math.abs(high) / 10 || 1 : margin * (high - low);
  [low, high] = [low >= 0 ? Math.max(low - room, 0) : low - room, high + room];
  const ticks = (most) => {
    const least = Math.max((high - low) / most, whole ? 1 : 0);
    const size = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
    const first = Math.ceil(low / size);
    const found = Array.from({ length: Math.floor(high / size) - first + 1 }, (_, index) => (first + index) * size);
    const label = format ?? (size < 1000 ? exact : compact);
    return found.map((value) => [value, label(value)]);
  };
  return { share: (value) => (value - low) / (high - low), ticks, label: exact };
}

export function logarithmic(values, format) {
  const [low, high] = [Math.min(...values) / 1.6, Math.max(...values) * 1.6];
  const round = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((each) => each * 10 ** power)).flat();
  const inside = round.filter((value) => value >= low && value <= high);
  const ticks = (most) =>
    inside.filter((_, index) => index % Math.ceil(inside.length / most) === 0).map((value) => [value, format(value)]);
  return { share: (value) => Math.log(value / low) / Math.log(high / low), ticks, label: format };
}

const [SECOND, HOUR, DAY] = [1000, 3_600_000, 86_400_000];
const MONDAY = 4 * DAY; // the first of 1970

const written = (options) => new Intl.DateTimeFormat("en-GB", { ...options, timeZone: "UTC" }).format;
const day = written({ day: "numeric", month: "short" });
const clock = (timeStyle) => (date) => (date % DAY ? written({ timeStyle }) : day)(date);
const elapsed = (unit) => (date) => (date - MONDAY) / unit;

// From fine to coarse: how to count a unit, round numbers of it, and the label for its start.
const UNITS = [
  [elapsed(SECOND), [1, 5, 15, 30], clock("medium")],
  [elapsed(60 * SECOND), [1, 5, 15, 30], clock("short")],
  [elapsed(HOUR), [1, 3, 6, 12], clock("short")],
  [elapsed(DAY), [1, 2, 4, 7, 14], day],
  [
    (date) => 12 * date.getUTCFullYear() + date.getUTCMonth(),
    [1, 2, 3, 6],
    written({ month: "short", year: "numeric" }),
  ],
  [(date) => date.getUTCFullYear(), [1, 2, 5, 10, 20, 50, 100, 1000], written({ year: "numeric" })],
];

/** Periods evenly spaced by their index, so that weekends and clock changes leave no holes. */
export function periods(times) {
  const dates = times.map((ds) => new Date(ds.length > 10 ? `${ds.slice(0, 19)}Z` : ds)); // the dataset's clock as UTC
  const rulers = UNITS.flatMap(([count, sizes, label]) =>
    sizes.map((size) => {
      const spans = dates.map((date) => Math.floor(count(date) / size));
      return { label, starts: [...spans.keys()].filter((index) => index && spans[index] !== spans[index - 1]) };
    }),
  );
  const ticks = (most) => {
    const finest = rulers.find(({ starts }) => starts.length <= most) ?? rulers.at(-1);
    const { starts, label } = rulers.findLast(({ starts }) => starts.length === finest.starts.length);
    return starts.map((index) => [index, label(dates[index])]);
  };
  return { share: (index) => index / (times.length - 1 || 1), ticks, label: (index) => period(times[index]) };
}
