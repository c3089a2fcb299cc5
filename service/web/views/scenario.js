// What if a known column were different?

import { addressOf } from "../address.js";
import { post } from "../api.js";
import { h } from "../dom.js";
import { download } from "../download.js";
import { QUANTILES, fan, pastAndFuture } from "../fan.js";
import { choice, field, numeric } from "../fields.js";
import { number, period, signed, signedPercent } from "../format.js";
import { form, live } from "../live.js";
import { card, empty, figures, lead, more, table } from "../parts.js";
import { withSeries } from "../series.js";

const OPERATIONS = [
  ["set", "Set to"],
  ["add", "Add"],
  ["percent", "Change by %"],
];

const VALUES = [
  ["Time", (row) => period(row.ds), "text"],
  ["Base", (row) => number(row.base)],
  ["Scenario", (row) => number(row.mean)],
  ["Difference", (row) => signed(row.difference)],
];

function changeFields({ known, horizon }) {
  const steps = (name, value) => ({ name, value, type: "number", min: 1, max: horizon, required: true });
  const fields = h(
    "fieldset.change",
    choice("Column", known, { name: "column" }),
    choice("Change", OPERATIONS, { name: "operation" }),
    field("Value", { name: "amount", required: true, pattern: ".*\\S.*" }),
    field("From step", steps("first", 1)),
    field("To step", steps("last", horizon)),
    h("button.quiet", { type: "button", onclick: () => fields.remove() }, "Remove"),
  );
  return fields;
}

function changeOf(fields, { covariates }) {
  const [column, operation, text, first, last] = [...fields.elements].map((control) => control.value);
  const amount = covariates[column] === "number" ? numeric(text) : text;
  if (operation !== "set" && typeof amount !== "number")
    throw new Error("Only numbers can be added or changed by a percentage.");
  if (Number(first) > Number(last)) throw new Error("A change cannot end before it starts.");
  const steps = Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
  return { column, steps, ...(operation === "percent" ? { multiply: 1 + amount / 100 } : { [operation]: amount }) };
}

async function outcome({ model, version, path }, series, changes) {
  const [{ past }, { forecast: rows, shortened }] = await Promise.all([
    pastAndFuture(path, series, Math.max(2 * version.blueprint.horizon, 24)),
    post(`${path}/scenario`, { changes }, { series, quantiles: QUANTILES }),
  ]);
  const sum = (name) => (rows.some((row) => row[name] == null) ? null : rows.reduce((all, row) => all + row[name], 0));
  const [base, difference] = [sum("base"), sum("difference")];
  const span = shortened.length ? `summed to step ${rows.length}, where known columns end` : "summed over the horizon";
  const save = download("Download for all series", `${model.name}-scenario`, `${path}/scenario`, { json: { changes } });
  return [
    card(
      { heading: series, beside: save },
      fan(`Scenario for ${series}`, [...past, ...rows], { mean: "Scenario", beside: ["base", "Base"] }),
      more("Values", table(VALUES, rows)),
    ),
    figures([
      ["Base", number(base), span],
      ["Scenario", number(sum("mean")), span],
      ["Difference", signed(difference), base ? signedPercent(difference / Math.abs(base)) : null],
    ]),
  ];
}

export default async function scenario(context) {
  const { model, version, dataset } = context;
  if (!version.blueprint.known.length) {
    const link = h("a", { href: addressOf(model.name, "definition") }, "Choose known columns");
    return empty("Nothing to change", "A scenario changes a column that is known in advance, such as a price.", link);
  }
  const list = h("div.stack", changeFields(version.blueprint));
  let changes, result;
  const work = () => {
    changes = [...list.children].map((fields) => changeOf(fields, dataset));
    return result?.reload();
  };
  const prompt = empty("Describe a change", "The scenario appears here, beside the base forecast. Nothing is stored.");
  const panel = (series) => (result = live(async () => (changes ? outcome(context, series, changes) : prompt)));
  const another = h(
    "button",
    { type: "button", onclick: () => list.append(changeFields(version.blueprint)) },
    "Add a change",
  );
  const caution = lead("The model knows only how a column went with the target in the past.");
  return [
    card("What if", caution, form({ submit: "Compare", work, beside: another }, list)),
    await withSeries(context, panel),
  ];
}
