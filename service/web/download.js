import { send } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { button } from "./live.js";

const KEPT_MILLISECONDS = 60_000;

/** A button that saves a table as CSV. A plain link could not send the key. */
export function download(label, filename, path, { query, json } = {}) {
  const remark = h("small", { role: "status" });
  const save = async () => {
    const response = await send(json ? "POST" : "GET", path, { query: { ...query, format: "csv" }, json });
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: `${filename}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEPT_MILLISECONDS);
    const skipped = Number(response.headers.get("tempocast-skipped"));
    const ids = response.headers.get("tempocast-skipped-ids")?.split(",").slice(0, 3).map(decodeURIComponent);
    remark.textContent = skipped
      ? `No forecast for ${count(skipped, "series", "series")}, such as ${ids.join(", ")}.`
      : "";
  };
  return h("span.actions", button(label, save), remark);
}
