// Numbers, sizes and times as a reader wants them. A missing value is a dash.

const orDash = (show) => (value) => (value == null ? "–" : show(value));
const numbers = (options) => orDash(new Intl.NumberFormat("en", options).format);

const precise = { maximumSignificantDigits: 4, maximumFractionDigits: 0, roundingPriority: "morePrecision" };

export const number = numbers(precise);
export const signed = numbers({ ...precise, signDisplay: "exceptZero" });
export const exact = numbers({ maximumSignificantDigits: 12 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 12 });
export const ratio = numbers({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const percent = numbers({ style: "percent", minimumFractionDigits: 1 });
export const signedPercent = numbers({ style: "percent", minimumFractionDigits: 1, signDisplay: "exceptZero" });

export const interval = (low, high) => `${number(low)} to ${number(high)}`;

export const bytes = orDash((size) => {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 4);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

/** A `ds` stays on its dataset's clock. */
export const period = orDash((ds) => ds.replace("T", " ").replace(/(:\d\d):00(?!:)/, "$1"));

/** What the server did is shown on the reader's clock. */
export const moment = orDash((time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));

export const count = (amount, one, many = `${one}s`) => `${number(amount)} ${amount === 1 ? one : many}`;

const STEPS = {
  s: ["second", 60],
  min: ["minute", 60],
  h: ["hour", 24],
  D: ["day", 28],
  B: ["business day", 20],
  W: ["week", 13],
  SM: ["half month", 6],
  M: ["month", 12],
  Q: ["quarter", 4],
  Y: ["year", 3],
};

/** What to call one step of a frequency such as `W-MON` or `15min`, and a usual horizon in such steps. */
export function step(freq) {
  const [, multiple, alias] = freq.match(/^(\d*)(min|SM|.)/);
  const [unit, horizon] = STEPS[alias] ?? ["step", 12];
  return { unit: multiple ? `${multiple}-${unit} step` : unit, horizon };
}
