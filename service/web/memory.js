import { h } from "./dom.js";
import { bytes, count } from "./format.js";
import { facts } from "./parts.js";

const PARTS = [
  ["convolution", "Convolutions", "amber"],
  ["recurrent", "Recurrent", "violet"],
  ["smoothers", "Smoothers", "teal"],
  ["foundation", "Foundation model’s context", "rose"],
];

export function memoryReport(memory, series) {
  const parts = PARTS.filter(([part]) => memory.state_parts[part]);
  const shares = parts.map(([part, , tone]) => {
    const share = h(`i.${tone}`);
    share.style.flexGrow = memory.state_parts[part];
    return share;
  });
  const field = memory.receptive_field;
  return [
    facts([
      ["Receptive field", field ? count(field, "step") : "none: recurrent"],
      ["In calendar time", memory.receptive_field_span],
      ["As input features", field && bytes(memory.window_bytes)],
    ]),
    facts([["State of one series", bytes(memory.state_bytes)]]),
    h("div.shares", shares),
    facts(parts.map(([part, name, tone]) => [[h(`i.swatch.bars.${tone}`), name], bytes(memory.state_parts[part])])),
    facts([
      ["Weights", bytes(memory.weights_bytes)],
      ["Peak of a step", bytes(memory.peak_bytes)],
      [`Total, ${count(series, "series", "series")}`, h("b", bytes(memory.total_bytes))],
    ]),
  ];
}
