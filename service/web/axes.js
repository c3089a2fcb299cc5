// An axis maps a value to a share of the plot, from 0 to 1, and offers about `most` ticks as [value, label].

import { compact, period } from "./format.js";

export function linear(values, { format = compact, whole = false, margin = 0 } = {}) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  const isFlat = high - low <= 1e-9 * Math.abs(high);
  const room = isFlat ? Math.abs(high) / 10 || 1 : margin * (high - low);
  [low, high] = [low >= 0 ? Math.max(low - room, 0) : low - room, high + room];
  const ticks = (most) => {
    const least = Math.max((high - low) / most, whole ? 1 : 0);
    const size = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
    const first = Math.ceil(low / size);
    const found = Array.from({ length: Math.floor(high / size) - first + 1 }, (_, index) => (first + index) * size);
    return found.map((value) => [value, format(value)]);
  };
  return { share: (value) => (value - low) / (high - low), ticks, label: format };
}

export function logarithmic(values, format) {
  const [low, high] = [Math.min(...values) / 1.5, Math.max(...values) * 1.5];
  const round = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((each) => each * 10 ** power)).flat();
  const inside = round.filter((value) => value >= low && value <= high);
  const ticks = (most) => thinned(inside, most).map((value) => [value, format(value)]);
  return { share: (value) => Math.log(value / low) / Math.log(high / low), ticks, label: format };
}

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const month = (ds) => MONTHS[ds.slice(5, 7) - 1];
const day = (ds) => `${Number(ds.slice(8, 10))} ${month(ds)}`;
const clock = (length) => (ds) => (ds.slice(11, 19) === "00:00:00" ? day(ds) : ds.slice(11, length));

// The characters of a `ds` that name a year, a month and so on, and the label for the start of one.
const UNITS = [
  [4, (ds) => ds.slice(0, 4)],
  [7, (ds) => `${month(ds)} ${ds.slice(0, 4)}`],
  [10, day],
  [13, clock(16)],
  [16, clock(16)],
  [19, clock(19)],
];

/** Periods evenly spaced by their index, so that weekends and clock changes leave no holes. */
export function periods(times) {
  const starts = (length) => [...times.keys()].filter((i) => i && !times[i].startsWith(times[i - 1].slice(0, length)));
  const ticks = (most) => {
    const [length, label] = UNITS.find(([length]) => starts(length).length >= Math.min(4, times.length - 1)) ?? UNITS[0];
    return thinned(starts(length), most).map((index) => [index, label(times[index])]);
  };
  return { share: (index) => index / (times.length - 1 || 1), ticks, label: (index) => period(times[index]) };
}

const thinned = (values, most) => values.filter((_, index) => index % Math.ceil(values.length / most) === 0);
