// How the server reads a file, from a dry run, and the options that correct it.

import { fill, h } from "./dom.js";
import { choice, field, tick, values } from "./fields.js";
import { count, number, period, step } from "./format.js";
import { live } from "./live.js";
import { card, facts, failure, more, notes } from "./parts.js";

const WORDS = {
  dmy: "Day first",
  mdy: "Month first",
  ymd: "Year first",
  point: "Decimal point",
  comma: "Decimal comma",
  gap: "A gap",
  zero: "Zero",
  replace: "Replace their values",
  add: "Add to their values",
};
const MOST_NAMED = 6;

const auto = (label, name, options) =>
  choice(label, [["", "Automatic"], ...options.map((option) => [option, WORDS[option] ?? option])], { name });

const optionFields = (appending) => [
  field("Time columns", { name: "time", list: "columns" }),
  field("Id columns", { name: "id", list: "columns", hint: "“none” for one series" }),
  field("Columns to forecast", { name: "target", list: "columns", hint: "* for all numbers" }),
  field("Covariates", { name: "covariates", list: "columns" }),
  field("Columns to ignore", { name: "ignore", list: "columns" }),
  field("Frequency", { name: "freq", suggestions: ["15min", "h", "D", "B", "W-MON", "W-SUN", "MS", "ME", "QS", "YS"] }),
  auto("Combine a period’s rows by", "aggregate", ["sum", "mean", "min", "max", "first", "last", "count"]),
  auto("A period without rows is", "fill", ["gap", "zero"]),
  field("Time zone", { name: "timezone", suggestions: Intl.supportedValuesOf("timeZone") }),
  auto("Order of dates", "date_order", ["dmy", "mdy", "ymd"]),
  auto("Decimal mark", "decimal", ["point", "comma"]),
  field("Marks for missing", { name: "missing" }),
  field("Sheet", { name: "sheet" }),
  field("Header line", { name: "header", type: "number", min: 0 }),
  field("Separator", { name: "separator", suggestions: [",", ";", "|", "tab", "space"] }),
  field("Encoding", { name: "encoding" }),
  appending && auto("For periods already stored", "mode", ["replace", "add"]),
  appending && tick("Go ahead where it looks like a mistake", { name: "force", value: "true" }),
];

function listed(names) {
  const rest = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

/** What a stored dataset and the report on a file have in common. */
export const extent = (data) => [
  ["Series", number(data.series)],
  ["Values", number(data.values)],
  ["From", period(data.first)],
  ["To", period(data.last)],
  ["Step", `${step(data.freq).unit} (${data.freq})`],
  ["Time zone", data.timezone],
  ["Covariates", listed(Object.entries(data.covariates).map(([name, kind]) => `${name} (${kind})`))],
];

const account = (report) => [
  facts([
    ["File", [report.format, report.encoding, report.sheet, count(report.rows, "row")].filter(Boolean).join(", ")],
    ["Time", listed(report.time)],
    ["Ids", listed(report.id)],
    ["To forecast", listed(report.target)],
    ...extent(report),
    ["Gaps", number(report.gaps)],
  ]),
  notes([...report.left_out.map(({ what, reason }) => `Left out ${what}: ${reason}.`), ...report.notes]),
];

/** `read(options)` makes the dry run, and `next(report, options)` what follows once the file can be read. */
export function reading({ file, read, next, appending = false }) {
  const [columns, sequel] = [h("datalist", { id: "columns" }), h("div")];
  const options = h("form.grid", { onchange: () => result.reload() }, optionFields(appending), columns);
  const corrections = more("Correct how it was read", h("small", "Separate several columns with commas."), options);
  let latest;

  function settle({ option, choices = [] }) {
    const control = options.elements[option];
    corrections.open ||= Boolean(control) && !choices.length;
    const pick = (value) => () => {
      control.value = value;
      result.reload();
    };
    const label = (value) => (control.tagName === "SELECT" && WORDS[value]) || value;
    return (
      control &&
      h(
        "div.actions",
        choices.map((value) => h("button", { onclick: pick(value) }, label(value))),
      )
    );
  }

  const result = live(async () => {
    const given = (latest = values(options));
    fill(sequel);
    let report;
    try {
      report = await read(given);
    } catch (problem) {
      if (!problem.status || problem.status >= 500) throw problem;
      return failure(problem.message, settle(problem));
    }
    if (given !== latest) return null;
    const names = [...report.time, ...report.id, ...report.target, ...Object.keys(report.covariates)];
    fill(
      columns,
      names.slice(0, 100).map((value) => h("option", { value })),
    );
    for (const name of ["time", "id", "target", "freq", "timezone", "sheet", "separator", "encoding"]) {
      options.elements[name].placeholder = listed([report[name] ?? []].flat());
    }
    fill(sequel, next(report, given));
    return account(report);
  });

  return h(
    "div.halves",
    card({ heading: "How it was read", beside: h("span.muted", file.name) }, result, corrections),
    sequel,
  );
}
