// Charts as SVG. A layer is `{name, mark, tone, points}`, where a point is [x, y], or [x, low, high] for a range.

import { linear } from "./axes.js";
import { fill, h, svg } from "./dom.js";
import { number } from "./format.js";

const MARGIN = { top: 10, right: 12, bottom: 26 };
const PIXELS_A_TICK = { x: 75, y: 42 };
const PIXELS_A_LETTER = 7;

/** The stretches of points without a missing value. */
function runs(points) {
  const found = [[]];
  for (const point of points) {
    if (point[1] == null) found.push([]);
    else found.at(-1).push(point);
  }
  return found.filter((run) => run.length);
}

const MARKS = {
  // A run of one point has no length, and its round cap shows as a dot.
  line: (run, x, y) => `M${run.map(([at, value]) => `${x(at)},${y(value)}`).join("L")}h0`,
  dots: (run, x, y) => run.map(([at, value]) => `M${x(at)},${y(value)}h0`).join(""),
  bars: (run, x, y) =>
    run.map(([at, value]) => `M${x(at - 0.45)},${y(0)}V${y(value)}H${x(at + 0.45)}V${y(0)}Z`).join(""),
  spread: (run, x, y) => run.map(([at, low, high]) => `M${x(at)},${y(low)}V${y(high)}`).join(""),
  band(run, x, y) {
    const edge = (side) => run.map((point) => `${x(point[0])},${y(point[side])}`);
    return `M${[...edge(1), ...edge(2).reverse()].join("L")}Z`;
  },
};

export const column = (rows, ...names) => rows.map((row, index) => [index, ...names.map((name) => row[name])]);

/**
 * `region` is `{name, from, to}`, a shaded stretch of x. A layer without a name is in neither legend nor readout,
 * and none is read out at its `silentAt`.
 */
export function chart({ label, axis, layers, region, format, zero = false, height = 340, caption }) {
  const known = layers.flatMap((layer) => runs(layer.points).flat());
  const heights = [...known.flatMap(([, ...values]) => values), ...(zero || !known.length ? [0] : [])];
  const vertical = linear(heights, { format, margin: 0.06 });
  const stops = [...new Set(known.map(([at]) => at))].sort((a, b) => a - b);
  const named = layers.filter((layer) => layer.name).reverse(); // the topmost first
  const swatch = (layer) => h(`i.swatch.${layer.mark}.${layer.tone}`);
  const [canvas, cursor] = [svg("svg", { height, "aria-hidden": "true" }), svg("path.cursor")];
  const readout = h("div.readout", { role: "status" });
  const bottom = height - MARGIN.bottom;
  const levels = vertical.ticks(height / PIXELS_A_TICK.y);
  const left = 12 + PIXELS_A_LETTER * Math.max(2, ...levels.map(([, text]) => text.length));
  let [width, shown] = [0, -1];

  const x = (at) => +(left + axis.share(at) * (width - left - MARGIN.right)).toFixed(1);
  const y = (value) => +(bottom - vertical.share(value) * (bottom - MARGIN.top)).toFixed(1);

  function draw() {
    const shade = region && { x: x(region.from), y: MARGIN.top, width: x(region.to) - x(region.from) };
    fill(
      canvas,
      region && svg("rect.region", { ...shade, height: bottom - MARGIN.top }),
      levels.map(([value, text]) => [
        svg("path.rule", { d: `M${left},${y(value)}H${width - MARGIN.right}` }),
        svg("text.y", { x: left - 8, y: y(value) }, text),
      ]),
      axis
        .ticks((width - left) / PIXELS_A_TICK.x)
        .map(([at, text]) => [
          svg("path.rule", { d: `M${x(at)},${bottom}v5` }),
          svg("text.x", { x: Math.min(x(at), width - (PIXELS_A_LETTER * text.length) / 2), y: height - 6 }, text),
        ]),
      layers.map(({ mark, tone, points }) => {
        return svg(`path.${mark}.${tone}`, {
          d: runs(points)
            .map((run) => MARKS[mark](run, x, y))
            .join(""),
        });
      }),
      cursor,
    );
  }

  function show(index) {
    const at = stops[(shown = index)];
    cursor.setAttribute("d", at == null ? "" : `M${x(at)},${MARGIN.top}V${bottom}`);
    if (at == null) return fill(readout);
    const lines = named
      .filter((layer) => layer.silentAt !== at)
      .map((layer) => {
        const [, ...values] = layer.points.find((point) => point[0] === at && point[1] != null) ?? [];
        return (
          values.length > 0 && h("p", swatch(layer), layer.name, h("b", values.map(format ?? number).join(" to ")))
        );
      });
    fill(readout, h("strong", axis.label(at)), lines);
    readout.style.left = `${Math.max(x(at) > width / 2 ? x(at) - readout.offsetWidth - 12 : x(at) + 12, 0)}px`;
  }

  function onpointermove(event) {
    const pointer = event.clientX - canvas.getBoundingClientRect().left;
    const distances = stops.map((at) => Math.abs(x(at) - pointer));
    show(distances.indexOf(Math.min(...distances)));
  }

  function onkeydown(event) {
    const last = stops.length - 1;
    const index = { ArrowLeft: shown < 0 ? last : shown - 1, ArrowRight: shown + 1, Home: 0, End: last }[event.key];
    if (index == null) return;
    event.preventDefault();
    show(Math.min(Math.max(index, 0), last));
  }

  const hide = () => show(-1);
  const onpointerleave = (event) => event.pointerType !== "touch" && hide(); // a finger leaves as it lifts
  const listeners = { onpointermove, onpointerdown: onpointermove, onpointerleave, onkeydown, onblur: hide };
  const description = { role: "group", "aria-label": `${label}. Arrow keys read its values.` };
  const plot = h("div.plot", { tabindex: 0, ...description, ...listeners }, canvas, readout);
  new ResizeObserver(([{ contentRect }]) => (width = contentRect.width) && draw()).observe(plot);

  const legend = [...named, ...(region ? [{ name: region.name, mark: "region", tone: "amber" }] : [])];
  const entries = legend.map((layer) => h("li", swatch(layer), layer.name));
  return h("figure.chart", plot, caption && h("figcaption", caption), h("ul.legend", entries));
}
