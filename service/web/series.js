// Finding one series among many.

import { addressOf, chooseSeries, chosenSeries } from "./address.js";
import { at, get } from "./api.js";
import { h } from "./dom.js";
import { choice } from "./fields.js";
import { percent } from "./format.js";
import { live } from "./live.js";
import { paged } from "./paging.js";
import { card } from "./parts.js";

/** Buttons that choose a series, and an area that `render(series)` fills. The first listed stands in for no choice. */
export function chooser(render) {
  let series = chosenSeries();
  const detail = live(async () => series != null && render(series));
  const choose = (id) => {
    series = id;
    for (const each of document.querySelectorAll(".series")) each.ariaCurrent = each.value === id ? "true" : null;
    detail.reload();
  };
  const pick = (id, ...beside) => {
    if (series == null) choose(id);
    const onclick = () => {
      chooseSeries(id);
      choose(id);
      detail.scrollIntoView({ block: "nearest" });
    };
    return h(
      "button.series",
      { value: id, title: id, "aria-current": id === series && "true", onclick },
      h("span", id),
      beside,
    );
  };
  return { detail, pick };
}

export async function latestBacktest(path) {
  const { items } = await get(`${path}/backtests`);
  return { latest: items[0], finished: items.find((job) => job.status === "succeeded") };
}

/** A searchable list, worst first where a backtest can tell, beside what `render(series)` shows of the chosen one. */
export async function withSeries({ model, path, dataset }, render, ...aside) {
  const { detail, pick } = chooser(render);
  const { finished } = await latestBacktest(path);
  const orders = new Map([
    ...(finished ? [["Worst in backtest", [`backtests/${finished.id}/series`, { sort: "wape" }]]] : []),
    ["As in the file", [`${at("datasets", dataset.name)}/series`]],
    ["Worst as issued", [`${path}/accuracy/series`, { sort: "wape" }]],
  ]);
  const order = choice("Order", [...orders.keys()], {});
  const error = (item) => "wape" in item && h("small", { title: "WAPE" }, percent(item.wape));
  const list = paged({
    source: () => orders.get(order.querySelector("select").value),
    search: "Search series",
    controls: order,
    limit: 10,
    render: (items) =>
      h(
        "ul.list",
        items.map((item) => h("li", pick(item.unique_id, error(item)))),
      ),
  });
  const invitation = h(
    "small",
    h("a", { href: addressOf(model.name, "backtest") }, "A backtest"),
    " puts the worst first.",
  );
  const finder = card(null, list, !finished && invitation);
  finder.hidden = dataset.series === 1;
  return h("div.explorer", finder, detail, aside);
}
