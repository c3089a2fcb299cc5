import { post, put, remove } from "../api.js";
import { h } from "../dom.js";
import { bytes, moment, number, percent, ratio } from "../format.js";
import { button } from "../live.js";
import { paged } from "../paging.js";
import { badge, baselineBadge, card, lead, table } from "../parts.js";

export default function versions({ model, path, reload }) {
  const act = (label, call, kind) => button(label, () => call().then(reload), kind);
  const actions = ({ version, serving, pinned }) => [
    !serving && act(version < model.version ? "Roll back" : "Serve", () => post(`${path}/rollback`, { version })),
    pinned ? act("Unpin", () => remove(`${path}/pin`)) : act("Pin", () => put(`${path}/pin`, { version })),
  ];
  const standing = (each) => each.serving && badge(each.pinned ? "Serving, pinned" : "Serving", "busy");
  const columns = [
    ["Version", (each) => [h("b", each.version), " ", standing(each)], "text"],
    ["Trained", (each) => moment(each.created_at), "text"],
    ["Architecture", (each) => each.blueprint.architecture, "text"],
    ["Horizon", (each) => number(each.blueprint.horizon)],
    ["Quantile loss", (each) => ratio(each.scores?.sql)],
    ["MASE", (each) => ratio(each.scores?.mase)],
    ["80% coverage", (each) => percent(each.scores?.coverage)],
    ["State", (each) => bytes(each.memory.state_bytes)],
    ["Baseline", baselineBadge, "text"],
    ["", (each) => h("span.actions", actions(each))],
  ];
  return card(
    { heading: "Versions", beside: act("Train a new version", () => post(`${path}/train`), "primary") },
    lead("A rollback lasts until the next version. A pinned version serves whatever is trained later."),
    paged({ source: () => [`${path}/versions`], render: (items) => table(columns, items) }),
  );
}
