import { get } from "../api.js";
import { h } from "../dom.js";
import { download } from "../download.js";
import { choice, tick } from "../fields.js";
import { count, number, period } from "../format.js";
import { live } from "../live.js";
import { badge, card, lead, more, notes, table } from "../parts.js";

const MOST_ROWS = 500;
const MOST_NAMED = 50;
const PERIODS = [
  ["", "Each step"],
  ["D", "Day"],
  ["W-MON", "Week from Monday"],
  ["MS", "Month"],
  ["QS", "Quarter"],
  ["YS", "Year"],
];

function sums({ forecast: rows, shortened, skipped }) {
  const names = Object.keys(rows[0]);
  const columns = [
    ...names
      .filter((name) => !["ds", "mean", "members", "left_out", "steps", "complete"].includes(name))
      .map((name) => [name, (row) => row[name], "text"]),
    ["Period", (row) => [period(row.ds), " ", !row.complete && badge(`only ${count(row.steps, "step")}`)], "text"],
    ["Mean", (row) => number(row.mean)],
    ["Series", (row) => number(row.members)],
    ["Left out", (row) => number(row.left_out)],
  ];
  const named = (series, what) => {
    const reasons = series.slice(0, MOST_NAMED).map((each) => `${each.unique_id}: ${each.reason}.`);
    return series.length > 0 && more(`${count(series.length, "series", "series")} ${what}`, notes(reasons));
  };
  return [
    named(skipped, "left out"),
    named(shortened, "with fewer steps, where a total ends too"),
    table(columns, rows.slice(0, MOST_ROWS)),
    rows.length > MOST_ROWS &&
      lead(`These are the first ${MOST_ROWS} of ${number(rows.length)} rows. The download has all.`),
  ];
}

export default async function totals({ model, dataset, path }) {
  const ids = [...dataset.id_columns.map((name) => [name, name]), ["unique_id", "Each series"]];
  const grouping = h(
    "form.actions.wide",
    { onchange: () => result.reload() },
    choice("Period", PERIODS, { name: "period" }),
    h(
      "fieldset",
      h("legend", "Split by"),
      h(
        "div.actions",
        ids.map(([value, label]) => tick(label, { name: "by", value })),
      ),
    ),
  );
  const result = live(async () => {
    const query = { by: new FormData(grouping).getAll("by"), period: grouping.elements.period.value };
    const save = download("Download", `${model.name}-totals`, `${path}/totals`, { query });
    return [sums(await get(`${path}/totals`, query)), save];
  });
  const text = "Means, summed from the dataset’s last time. Intervals do not add up, so there are none.";
  return card("Totals", lead(text), grouping, result);
}
