// Whatever waits for the server. Each shows that it is waiting, and shows a failure where it happened.

import { fill, h } from "./dom.js";
import { values } from "./fields.js";
import { failure } from "./parts.js";

/** An area that `render(reload)` fills. What it holds stays until the next is ready, and a late answer is dropped. */
export function live(render) {
  const area = h("div.live", { tabindex: -1 }, h("p.loading", { role: "status" }, "Loading…"));
  let latest = 0;
  area.reload = async () => {
    const own = ++latest;
    area.ariaBusy = "true";
    const retry = h("button", { type: "button", onclick: area.reload }, "Try again");
    const content = await render(area.reload).catch((error) => failure(error.message, retry));
    if (own !== latest) return;
    const hadFocus = area.contains(document.activeElement);
    fill(area, content).ariaBusy = "false";
    if (hadFocus) (area.querySelector("[aria-current]") ?? area).focus({ preventScroll: true });
  };
  area.reload();
  return area;
}

/** Runs `work` once at a time. The control is not disabled meanwhile, since that would drop the keyboard's focus. */
function attempts(control, work, place) {
  let shown;
  return async (event) => {
    event.preventDefault();
    if (control.ariaBusy === "true") return;
    shown?.remove();
    control.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      place((shown = failure(error.message)));
      shown.scrollIntoView({ block: "nearest" });
    }
    control.ariaBusy = "false";
  };
}

export function button(label, work, kind = "plain") {
  const control = h(`button.${kind}`, { type: "button" }, label);
  control.onclick = attempts(control, work, (shown) => control.closest(".card, .live").append(shown));
  return control;
}

/** `work` gets the values of the fields, and the form. */
export function form({ submit, work, beside }, ...fields) {
  const control = h("button.primary", submit);
  const element = h("form.stack", fields, h("div.actions", control, beside));
  element.onsubmit = attempts(
    control,
    () => work(values(element), element),
    (shown) => element.append(shown),
  );
  // A browser cannot point at a wrong value inside closed details.
  element.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
  return element;
}
