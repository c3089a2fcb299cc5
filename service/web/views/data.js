// What a dataset holds, adding to it, and undoing its latest write.

import { at, get, post } from "../api.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { dropZone } from "../drop.js";
import { moment, number } from "../format.js";
import { button, form } from "../live.js";
import { card, facts, lead, notes } from "../parts.js";
import { extent, reading } from "../reading.js";

const cells = (outcome) =>
  facts(["added", "changed", "removed"].map((change) => [`Cells ${change}`, number(outcome[change])]));

function addition(path, file, reload) {
  const once = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const append = (options) => post(path, file, { ...options, idempotency_key: options.mode === "add" ? once : null });
  const next = (report, options) =>
    card(
      "What it changes",
      form({ submit: "Add to the dataset", work: () => append(options).then(reload) }, cells(report)),
    );
  return reading({ file, read: (options) => append({ ...options, dry_run: true }), next, appending: true });
}

/** With the preview's ETag, so that a write which comes in meanwhile is never undone in its place. */
async function undo(path, reload) {
  const preview = await post(path, undefined, { dry_run: true });
  const { kind, created_at: when } = preview.undone;
  const answer = await ask({
    title: `Undo the ${kind} of ${moment(when)}?`,
    text: "This is what the undo changes. It cannot be undone itself.",
    fields: [cells(preview), notes(preview.notes)],
    action: "Undo",
    danger: true,
  });
  if (answer) await post(path, undefined, { if_match: preview.etag }).then(reload);
}

export default async function data({ dataset, path, version, reload }) {
  const observations = `${at("datasets", dataset.name)}/observations`;
  const writes = `${at("datasets", dataset.name)}/undo`;
  const [latest] = (await get(writes, { limit: 1 })).items;
  const chosen = h("div");
  const downloads = [
    download("Download the rows", dataset.name, observations),
    version?.settings.known.length > 0 &&
      download("Template of future rows", `${dataset.name}-future`, `${path}/future`),
  ];
  return [
    h(
      "div.halves",
      card(
        "Stored",
        facts([...extent(dataset), ["Last changed", moment(dataset.updated_at)]]),
        h("div.actions", downloads, latest && button("Undo the latest write", () => undo(writes, reload))),
      ),
      card(
        "More rows",
        lead("New values, corrections, or the future of known columns. Forecasts follow at once, without training."),
        dropZone("Drop more rows here, or choose a file", (file) => fill(chosen, addition(observations, file, reload))),
      ),
    ),
    chosen,
  ];
}
