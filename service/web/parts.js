// The pieces that views are made of.

import { h } from "./dom.js";

/** The server marks names with backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const card = (title, ...children) =>
  h("section.card", title && h("header", h("h2", title.heading ?? title), title.beside), children);

export const lead = (text) => h("p.muted", prose(text));

export const empty = (title, text, ...actions) => h("div.empty", h("h2", title), lead(text), actions);

export const failure = (text, ...remedies) => h("div.failure", { role: "alert" }, h("p", prose(text)), remedies);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export const more = (summary, ...children) => h("details", h("summary", summary), h("div.stack", children));

export const notes = (lines) =>
  lines.length > 0 &&
  h(
    "ul.notes",
    lines.map((line) => h("li", prose(line))),
  );

/** Rows of `[term, value]`. Those without a value are left out. */
export const facts = (rows) =>
  h(
    "dl.facts",
    rows.map(([term, value]) => value && h("div", h("dt", term), h("dd", value))),
  );

/** Headline figures, each `[label, value, remark]`. */
export const figures = (rows) =>
  h(
    "dl.figures",
    rows.map(([label, value, remark]) => h("div", h("dt", label), h("dd", value), h("dd.muted", remark))),
  );

/** A column is `[heading, cell of a row]`, with "text" as a third item unless it holds numbers. */
export function table(columns, rows) {
  const line = (tag, content) =>
    h(
      "tr",
      columns.map((column) => h(tag, { class: column[2] }, content(column))),
    );
  const body = rows.map((row) => line("td", ([, cell]) => cell(row)));
  return h(
    "div.scroll",
    { tabindex: 0 },
    h(
      "table",
      h(
        "thead",
        line("th", ([heading]) => heading),
      ),
      h("tbody", body),
    ),
  );
}

export function baselineBadge({ beats_baseline: beats }) {
  if (beats == null) return null;
  return beats ? badge("Beats seasonal naive", "good") : badge("Behind seasonal naive", "bad");
}
