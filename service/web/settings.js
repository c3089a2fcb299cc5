// A model's settings as fields, and back.

import { h } from "./dom.js";
import { choice, field, items, numeric, tick } from "./fields.js";
import { count, step } from "./format.js";
import { more } from "./parts.js";

export const BACKBONES = ["tcn", "lstm", "gru", "rnn", "hybrid", "lstm-tcn"];
export const QUALITIES = ["instant", "fast", "standard", "best"];
export const FOUNDATIONS = [
  ["", "None"],
  ["chronos-2", "Chronos-2 (478 MB)"],
];

const SHAPE = {
  channels: "Channels",
  levels: "Levels",
  kernel_size: "Kernel size",
  head_width: "Head width",
  dropout: "Dropout",
  seed: "Seed",
};
const NUMBERS = ["horizon", "floor", "cap", "state_budget", "memory_budget", ...Object.keys(SHAPE)];
const TEXTS = ["holidays", "architecture", "quality", "foundation", "device"];

/** For a new model. The columns that run on past the target are known, and the horizon stays within them. */
export function suggested({ freq, values, series, planned = {} }) {
  const known = Object.keys(planned).filter((name) => planned[name] > 0);
  const quarter = Math.ceil(values / series / 4) || 1;
  return { known, horizon: Math.min(step(freq).horizon, quarter, ...known.map((name) => planned[name])) };
}

function knownFields({ covariates, freq, planned }, { known, defaults = {} }) {
  const rows = Object.keys(covariates).map((name) => {
    const ahead = planned?.[name] > 0 && h("small", ` given for ${count(planned[name], step(freq).unit)} ahead`);
    const value = Object.hasOwn(defaults, name) && String(defaults[name]);
    const fallback = { name: `default:${name}`, value, placeholder: "If missing: 0, last…" };
    const checkbox = tick(h("span", name, ahead), { name: "known", value: name, checked: known.includes(name) });
    return h("div.known", checkbox, h("input", { ...fallback, "aria-label": `Default for ${name}` }));
  });
  const hint = h("small", "Such as a price or a promotion. Their future comes from the data, or else from a default.");
  return rows.length > 0 && h("fieldset", h("legend", "Known in advance"), rows, hint);
}

/** `data` is a dataset, or the report on a file. */
export function settingsFields(data, settings) {
  const own = (name, attributes) => ({ name, value: settings[name], ...attributes });
  const events = Object.entries(settings.events ?? {}).map(([name, dates]) => `${name}: ${dates.join(", ")}`);
  const seasons = settings.seasons && (settings.seasons.join(", ") || "none");
  const automatic = { placeholder: "Automatic" };
  return [
    field(`Horizon, in ${step(data.freq).unit}s`, own("horizon", { type: "number", min: 1, required: true })),
    knownFields(data, settings),
    more(
      "Holidays, events, exclusions and bounds",
      field("Holidays", {
        name: "holidays",
        value: settings.holidays === null ? "none" : settings.holidays, // left blank, it would become auto
        placeholder: "auto",
        suggestions: ["auto", "none"],
        hint: "“auto” finds them in the data. Or a country or region, such as JP or US-CA, or “none”.",
      }),
      field("Events", {
        name: "events",
        value: events.join("\n"),
        rows: 2,
        hint: "One a line, with past and coming dates. Fair: 2025-05-02, 2026-05-01/2026-05-03",
      }),
      field("Exclude", {
        name: "exclude",
        value: settings.exclude?.join("\n"),
        rows: 2,
        hint: "What was not normal, one a line: 2020-03-01/2020-05-31, or a column of flags.",
      }),
      h(
        "div.grid",
        field("Floor", own("floor", { placeholder: "auto", hint: "A number, auto or none." })),
        field("Cap", own("cap", { type: "number", step: "any" })),
      ),
    ),
    more(
      "Network and memory",
      h(
        "div.grid",
        choice("Architecture", [...BACKBONES, "auto"], own("architecture")),
        choice("Quality", QUALITIES, {
          name: "quality",
          value: settings.quality ?? "standard",
          hint: "“instant” skips training, and needs the default network.",
        }),
        choice("Foundation model", FOUNDATIONS, own("foundation")),
        field("State budget", own("state_budget", { hint: "For one series, such as 4KB." })),
        field("Memory budget", own("memory_budget", { hint: "Weights, one state and peak." })),
        Object.entries(SHAPE).map(([name, label]) => field(label, own(name, { inputmode: "decimal", ...automatic }))),
        field("Seasons", { name: "seasons", value: seasons, hint: "In steps: 7, 365, or none.", ...automatic }),
        choice("Device", ["auto", "cpu", "cuda"], own("device")),
      ),
    ),
  ];
}

const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function events(text) {
  const found = new Map();
  for (const line of lines(text)) {
    const [, name, dates] = line.match(/^(.+?)\s*:([^:]*)$/) ?? [];
    if (!name) throw new Error(`The event “${line}” needs a name, a colon and its dates.`);
    found.set(name, [...(found.get(name) ?? []), ...items(dates)]);
  }
  return Object.fromEntries(found);
}

/** A blank field is left out, so that the server's default holds. */
export function settingsOf(form, { covariates }) {
  const data = new FormData(form);
  const text = (name) => data.get(name).trim();
  const filled = (names, parse) => names.filter(text).map((name) => [name, parse(text(name))]);
  const known = data.getAll("known");
  const defaults = known
    .map((name) => [name, text(`default:${name}`)])
    .filter(([, value]) => value)
    .map(([name, value]) => [name, covariates[name] === "number" ? numeric(value) : value]);
  return {
    ...Object.fromEntries([
      ...filled(NUMBERS, numeric),
      ...filled(TEXTS, String),
      ...filled(["seasons"], (seasons) => (seasons === "none" ? [] : items(seasons).map(numeric))),
    ]),
    known,
    defaults: Object.fromEntries(defaults),
    events: events(text("events")),
    exclude: lines(text("exclude")),
  };
}
