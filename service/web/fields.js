// Labelled controls.

import { h } from "./dom.js";

let made = 0;

function labelled(label, control, hint, ...extras) {
  control.id = `field-${++made}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const note = hint && h("small", { id: `${control.id}-hint` }, hint);
  return h("div.field", h("label", { for: control.id }, label), control, note, extras);
}

/** With `rows` it takes several lines. `suggestions` are offered, but not required. */
export function field(label, { hint, suggestions, ...attributes }) {
  const options = suggestions?.map((value) => h("option", { value }));
  const list = options && h("datalist", { id: `list-${++made}` }, options);
  const input = h(attributes.rows ? "textarea" : "input", { autocomplete: "off", list: list?.id, ...attributes });
  input.value = attributes.value ?? "";
  return labelled(label, input, hint, list);
}

/** An option is a value, or `[value, label]`. */
export function choice(label, options, { hint, value, ...attributes }) {
  const option = ([own, text = own]) => h("option", { value: own, selected: own === value }, text);
  return labelled(
    label,
    h(
      "select",
      attributes,
      options.map((each) => option([each].flat())),
    ),
    hint,
  );
}

export const tick = (label, attributes) => h("label.tick", h("input", { type: "checkbox", ...attributes }), label);

export const values = (form) => Object.fromEntries(new FormData(form));

export const items = (text) =>
  text
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

/** A number if it reads as one, and otherwise the text, for the server to accept or explain. */
export const numeric = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text);

export const nameField = (label, value, hint) =>
  field(label, {
    name: "name",
    value,
    hint,
    required: true,
    maxlength: 100,
    pattern: "[\\p{L}\\p{N}_][\\p{L}\\p{N}_.\\-]*",
    title: "Letters, digits, _ . and -",
  });
