import { h } from "./dom.js";
import { values } from "./fields.js";
import { prose } from "./parts.js";

/** A modal question. Resolves to the values of its fields, or to null if it is dismissed. */
export function ask({ title, text, fields, action, danger = false }) {
  const form = h(
    "form.stack",
    { method: "dialog" },
    h("h2", { id: "question" }, title),
    h("p.muted", prose(text)),
    fields,
    h(
      "div.actions",
      h(danger ? "button.danger" : "button.primary", { value: "yes" }, action),
      h("button", { formnovalidate: true, autofocus: danger }, "Cancel"),
    ),
  );
  const dialog = document.body.appendChild(h("dialog", { "aria-labelledby": "question" }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      resolve(dialog.returnValue === "yes" ? values(form) : null);
      dialog.remove();
    });
  });
}
