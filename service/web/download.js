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
    const about = (kind, opening) => {
      const number = Number(response.headers.get(`tempocast-${kind}`));
      const ids = response.headers.get(`tempocast-${kind}-ids`)?.split(",").filter(Boolean).slice(0, 3);
      const examples = ids?.length ? `, such as ${ids.map(decodeURIComponent).join(", ")}` : "";
      return number ? `${opening} for ${count(number, "series", "series")}${examples}. ` : "";
    };
    remark.textContent = (about("skipped", "No forecast") + about("shortened", "Fewer steps")).trim();
  };
  return h("span.actions", button(label, save), remark);
}
