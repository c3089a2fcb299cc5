// What a dataset holds, and adding to it.

import { at, post } from "../api.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { dropZone } from "../drop.js";
import { moment, number } from "../format.js";
import { form } from "../live.js";
import { card, facts, lead } from "../parts.js";
import { extent, reading } from "../reading.js";

function addition(path, file, reload) {
  const once = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const append = (options) => post(path, file, { ...options, idempotency_key: options.mode === "add" ? once : null });
  const next = (report, options) => {
    const cells = ["added", "changed", "removed"].map((change) => [`Cells ${change}`, number(report[change])]);
    return card(
      "What it changes",
      form({ submit: "Add to the dataset", work: () => append(options).then(reload) }, facts(cells)),
    );
  };
  return reading({ file, read: (options) => append({ ...options, dry_run: true }), next, appending: true });
}

export default async function data({ dataset, path, version, reload }) {
  const observations = `${at("datasets", dataset.name)}/observations`;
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
        h("div.actions", downloads),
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
