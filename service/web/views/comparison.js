// Architectures at equal size: error against memory, and serving the one that suits.

import { addressOf, go } from "../address.js";
import { at, exists, get, post } from "../api.js";
import { logarithmic } from "../axes.js";
import { chart } from "../chart.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { choice, field, items, nameField, numeric, tick } from "../fields.js";
import { bytes, count, moment, number, ratio } from "../format.js";
import { button, form, live } from "../live.js";
import { badge, card, failure, lead, more, table } from "../parts.js";
import { isActive, progress } from "../progress.js";
import { BACKBONES, FOUNDATIONS, QUALITIES } from "../settings.js";

const TONES = ["blue", "violet", "teal", "rose", "amber", "ink"];
const BASES = { state: "State of one series", memory: "Weights, one state and peak", parameters: "Parameters" };
const SHARED = ["horizon", "known", "defaults", "holidays", "events", "exclude", "floor", "cap", "device"];
const TRAINED = QUALITIES.filter((quality) => quality !== "instant"); // entries have shapes that are not pretrained
const BUDGETS = ["state_budget", "memory_budget"];

const nameOf = ({ architecture, foundation }) => (foundation ? `${architecture} + ${foundation}` : architecture);

function start({ version: { settings, blueprint }, dataset }, reload) {
  const work = ({ basis, sizes, seeds, quality, foundation }, element) => {
    const shared = Object.fromEntries([...SHARED, ...BUDGETS].map((name) => [name, settings[name]]));
    shared.seasons = BUDGETS.some((name) => settings[name]) ? blueprint.seasons : settings.seasons;
    const architectures = new FormData(element).getAll("architectures");
    const design = { architectures, basis, sizes: items(sizes).map(numeric), seeds: Number(seeds), quality };
    design.foundation = foundation || null;
    return post("comparisons", { dataset: dataset.name, ...shared, ...design }).then(reload);
  };
  const ticks = BACKBONES.map((value) => tick(value, { name: "architectures", value, checked: !value.match(/rnn|-/) }));
  return form(
    { submit: "Compare", work },
    h("fieldset", h("legend", "Architectures"), h("div.actions", ticks)),
    h(
      "div.grid",
      choice("Equal in", Object.entries(BASES), { name: "basis" }),
      field("Sizes", { name: "sizes", placeholder: "Three usual ones", hint: "Such as 4KB, 16KB." }),
      field("Seeds", { name: "seeds", type: "number", min: 1, max: 10, value: 3, required: true }),
      choice("Quality", TRAINED, { name: "quality", value: settings.quality }),
      choice("One more entry with", FOUNDATIONS, { name: "foundation", value: settings.foundation }),
    ),
  );
}

function plot({ entries, basis }, size) {
  const scored = entries.filter((entry) => entry.sql != null).sort((a, b) => a.used - b.used);
  const points = (own) => own.map(({ used, sql }) => [used, sql]);
  const layers = [...new Set(entries.map(nameOf))].flatMap((name, index) => {
    const [own, tone] = [scored.filter((entry) => nameOf(entry) === name), TONES[index % TONES.length]];
    const spreads = own.map(({ used, sql, sql_spread: spread }) => [used, sql - spread, sql + spread]);
    return own.length
      ? [
          { mark: "spread", tone, points: spreads },
          { name, mark: "dots", tone, points: points(own) },
        ]
      : [];
  });
  const front = { name: "Pareto front", mark: "line", tone: "dashed", points: points(scored.filter((e) => e.pareto)) };
  return (
    scored.length > 0 &&
    chart({
      label: "Error against memory",
      axis: logarithmic(
        scored.map((entry) => entry.used),
        size,
      ),
      layers: [front, ...layers],
      format: ratio,
      height: 300,
      caption: `${BASES[basis]}, against quantile loss on held-out rows. Whiskers are one deviation over seeds.`,
    })
  );
}

async function serve(found, entry, current) {
  const answer = await ask({
    title: `Serve this ${nameOf(entry)}?`,
    text: "The model gets this network, keeps its other settings, and is trained. A new name makes a new model.",
    fields: nameField("Model", current),
    action: "Train and serve",
  });
  if (!answer) return;
  const { name } = answer;
  if (name !== current && (await exists(at("models", name)))) throw new Error(`“${name}” is another model already.`);
  await post(`comparisons/${found.id}/serve`, { entry: entry.entry, model: name });
  go(addressOf(name));
}

function standings(found, model) {
  const size = found.basis === "parameters" ? number : bytes;
  const columns = [
    ["Architecture", (entry) => [nameOf(entry), " ", entry.pareto && badge("Pareto front", "good")], "text"],
    ["Size", (entry) => size(entry.used)],
    ["Quantile loss", (entry) => ratio(entry.sql)],
    ["MASE", (entry) => ratio(entry.mase)],
    ["Receptive field", (entry) => number(entry.receptive_field)],
    ["Weights", (entry) => bytes(entry.weights_bytes)],
    ["Trials", (entry) => number(entry.trials)],
    ["", (entry) => entry.sql != null && button("Serve", () => serve(found, entry, model.name))],
  ];
  const when = `Started ${moment(found.created_at)}, with a horizon of ${count(found.settings[0].horizon, "step")}.`;
  return [lead(when), plot(found, size), table(columns, found.entries)];
}

export default function comparison(context) {
  return live(async (reload) => {
    const [found] = (await get("comparisons", { dataset: context.dataset.name, limit: 1 })).items;
    if (!found) {
      const text = "Trains each architecture at equal sizes, to show what accuracy more or less memory buys.";
      return card("Error against memory", lead(text), start(context, reload));
    }
    const results = h("div.stack");
    let trials;
    const changed = (now) => {
      const finished = now.entries.map((entry) => entry.trials).join();
      if (finished !== trials) fill(results, standings(now, context.model));
      trials = finished;
    };
    changed(found);
    // Job by job, which keeps the results so far. One that has ended refuses.
    const unlessEnded = (problem) => problem.status === 409 || Promise.reject(problem);
    const cancel = () => Promise.all(found.jobs.map((id) => post(`jobs/${id}/cancel`).catch(unlessEnded)));
    const path = `comparisons/${found.id}`;
    return [
      isActive(found) && progress({ title: "Comparison", path, work: found, cancel, changed, done: reload }),
      found.status === "failed" && failure(`A trial failed: ${found.error}`),
      card("Error against memory", results, !isActive(found) && more("Compare again", start(context, reload))),
    ];
  });
}
