// Getting forecasts out: as a file, or as a link that a dashboard or spreadsheet reads again and again.

import { chosenSeries } from "../address.js";
import { get, key, post, remove, url } from "../api.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { choice, field, tick } from "../fields.js";
import { moment } from "../format.js";
import { button, form, live } from "../live.js";
import { card, lead, table } from "../parts.js";

async function copy(place, link) {
  const status = h("small", { role: "status" }, "Copy it from the box.");
  fill(place, field("Link", { value: link, readonly: true }), status)
    .querySelector("input")
    .select();
  // Browsers have no clipboard for a page on plain HTTP from another machine, and may deny it.
  await navigator.clipboard?.writeText(link).then(
    () => fill(status, "Copied."),
    () => {},
  );
}

function links(path) {
  return live(async (reload) => {
    async function revoke({ id }) {
      const text = "Whatever reads it stops working at once.";
      if (await ask({ title: "Revoke this link?", text, action: "Revoke", danger: true })) {
        await remove(`${path}/links/${id}`).then(reload);
      }
    }
    const columns = [
      ["Made for", (link) => link.name || "–", "text"],
      ["Opens", (link) => (link.history ? "History and forecast" : "Forecast"), "text"],
      ["Made", (link) => moment(link.created_at), "text"],
      ["", (link) => button("Revoke", () => revoke(link))],
    ];
    const { items } = await get(`${path}/links`, { limit: 1000 });
    return items.length ? table(columns, items) : lead("No links yet.");
  });
}

export default function share({ model, path }) {
  const [shown, made] = [h("div.stack"), key() && links(path)];

  async function work({ name, format, series, history, keyless }) {
    const { token } = keyless ? await post(`${path}/links`, { name, history: Boolean(history) }) : {};
    await copy(shown, url(`${path}/${history ? "table" : "forecast"}`, { format, series, token }));
    made?.reload();
  }

  const text = key()
    ? "Whoever has a link with a token can read all of this model’s series, until it is revoked. It is shown once."
    : "It always gives the latest forecast. This server has no keys, so the link needs none.";
  const fields = [
    h(
      "div.grid",
      key() && field("Made for", { name: "name", maxlength: 100 }),
      choice(
        "Format",
        [
          ["csv", "CSV, for sheets"],
          ["json", "JSON, for Grafana"],
        ],
        { name: "format" },
      ),
      field("Series", { name: "series", value: chosenSeries(), placeholder: "All" }),
    ),
    tick("With history, as one flat table", { name: "history", checked: true }),
    key() && tick("With a token, so that it needs no key", { name: "keyless", checked: true }),
  ];
  const files = [
    download("Forecast", `${model.name}-forecast`, `${path}/forecast`),
    download("History and forecast", `${model.name}-table`, `${path}/table`),
  ];
  return [
    h(
      "div.halves",
      card("Dashboard link", lead(text), form({ submit: "Copy the link", work }, fields), shown),
      card("Download", lead("All series as CSV, with the mean and the nine deciles."), h("div.actions", files)),
    ),
    made && card("Links", made),
  ];
}
