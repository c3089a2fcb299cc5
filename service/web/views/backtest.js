// Can I trust it?

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { download } from "../download.js";
import { field, numeric } from "../fields.js";
import { count, moment, period } from "../format.js";
import { form, live } from "../live.js";
import { judgement } from "../measures.js";
import { card, failure, lead } from "../parts.js";
import { isActive, progress } from "../progress.js";
import { latestBacktest } from "../series.js";

function start(path, reload) {
  const work = ({ windows, step }) =>
    post(`${path}/backtests`, { windows: numeric(windows) || null, step: numeric(step) || null }).then(reload);
  const amount = (label, name, placeholder) => field(label, { name, placeholder, type: "number", min: 1 });
  const element = form(
    { submit: "Run a backtest", work },
    amount("Windows", "windows", "Up to 5"),
    amount("Steps apart", "step", "The horizon"),
  );
  element.classList.add("inline");
  const text = "Trains the same settings on earlier rows only, and forecasts what followed, beside seasonal naive.";
  return card("Can I trust it?", lead(text), element);
}

async function results({ id }, model) {
  const path = `backtests/${id}`;
  const { result: summary, windows, finished_at: finished } = await get(path);
  const origins = [...new Set([summary.cutoffs[0], summary.cutoffs.at(-1)])].map(period).join(" to ");
  return [
    h(
      "div.title",
      h("h2", `${count(windows, "window")}, from ${origins}`),
      h("span.muted", `Run ${moment(finished)}`),
      h("span.end", download("Download its forecasts", `${model.name}-backtest`, `${path}/forecast`)),
    ),
    judgement({ summary, ranking: `${path}/series`, forecasts: (series) => get(`${path}/forecast`, { series }) }),
  ];
}

export default function backtest({ model, path }) {
  return live(async (reload) => {
    const { latest, finished } = await latestBacktest(path);
    const [job, cancel] = [`jobs/${latest?.id}`, () => post(`${job}/cancel`)];
    const shown = finished && (await results(finished, model));
    return [
      isActive(latest)
        ? progress({ title: "Backtest", path: job, work: latest, cancel, done: reload })
        : start(path, reload),
      latest?.status === "failed" && failure(`The last backtest failed: ${latest.error}`),
      shown,
    ];
  });
}
