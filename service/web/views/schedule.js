import { post, put, remove } from "../api.js";
import { h } from "../dom.js";
import { choice, field } from "../fields.js";
import { moment, number } from "../format.js";
import { button, form } from "../live.js";
import { paged } from "../paging.js";
import { badge, card, facts, lead, table } from "../parts.js";

const TRIGGERS = [
  ["cron", "By the clock"],
  ["after_rows", "After new values"],
];
const TONES = { promoted: "good", failed: "bad", rejected: "bad", queued: "busy", running: "busy" };

const RUNS = [
  ["When", (run) => moment(run.created_at), "text"],
  ["Outcome", (run) => badge(run.outcome, TONES[run.outcome]), "text"],
  ["Version", (run) => number(run.version)],
  ["Reason", (run) => run.reason, "text long"],
];

function timing(schedule, save) {
  const timezone = schedule?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const hint = "Minute, hour, day, month, weekday.";
  const groups = {
    cron: h(
      "fieldset.grid",
      field("Cron", { name: "cron", value: schedule?.cron ?? "0 3 * * MON", required: true, hint }),
      field("Time zone", { name: "timezone", value: timezone, suggestions: Intl.supportedValuesOf("timeZone") }),
    ),
    after_rows: h(
      "fieldset",
      field("New values, over all series", {
        name: "after_rows",
        value: schedule?.after_rows,
        type: "number",
        min: 1,
        required: true,
      }),
    ),
  };
  const show = (trigger) => Object.entries(groups).forEach(([name, group]) => (group.disabled = name !== trigger));
  const value = schedule?.after_rows ? "after_rows" : "cron";
  show(value);
  const trigger = choice("Retrain", TRIGGERS, { value, onchange: ({ target }) => show(target.value) });
  return form({ submit: "Save the schedule", work: save }, trigger, Object.values(groups));
}

export default function scheduleView({ model: { schedule }, path, reload }) {
  const own = `${path}/schedule`;
  const act = (label, call) => button(label, () => call().then(reload));
  const save = (given) => put(own, { ...given, paused: schedule?.paused }).then(reload);
  const standing = schedule && [
    facts([
      ["Next run", schedule.paused ? "Paused" : moment(schedule.next_run)],
      ["New values", number(schedule.new_rows)],
    ]),
    h(
      "div.actions",
      act("Run now", () => post(`${own}/run`)),
      schedule.paused ? act("Resume", () => post(`${own}/resume`)) : act("Pause", () => post(`${own}/pause`)),
      act("Remove", () => remove(own)),
    ),
  ];
  const text =
    "Forecasts follow new rows by themselves. Retraining renews the weights, and a worse version is rejected.";
  const runs = paged({
    source: () => [`${path}/runs`],
    render: (items) => table(RUNS, items),
    nothing: "No runs yet.",
  });
  return [
    h(
      "div.halves",
      card("Schedule", lead(text), timing(schedule, save)),
      card("Status", standing ?? lead("There is no schedule.")),
    ),
    card("Runs", runs),
  ];
}
