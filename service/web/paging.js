import { get } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { live } from "./live.js";
import { lead } from "./parts.js";

const TYPING_MILLISECONDS = 150;

/**
 * One page of a list at a time, so that its length costs nothing. `source()` gives the path and its options.
 * With `search`, the label of a search box, the server filters it too. `controls` start it again when they change.
 */
export function paged({ source, render, limit = 15, search, controls, nothing = "Nothing matches." }) {
  let offset = 0;
  let typing;
  const restart = () => turn(-offset);
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(restart, TYPING_MILLISECONDS);
  };
  const box = search && h("input", { type: "search", placeholder: search, "aria-label": search, oninput });
  const arrow = (label, sign) => h("button.quiet", { "aria-label": label, onclick: () => turn(sign * limit) });
  const [back, range, forward] = [arrow("Previous page", -1), h("span", { role: "status" }), arrow("Next page", 1)];
  const pager = h("div.pager", { hidden: true }, back, range, forward);

  const list = live(async () => {
    const [path, query] = source();
    const page = await get(path, { ...query, search: box?.value, limit, offset });
    const last = page.offset + page.items.length;
    range.textContent = `${number(page.offset + 1)}–${number(last)} of ${number(page.total)}`;
    [pager.hidden, back.disabled, forward.disabled] = [page.total <= limit, !page.offset, last >= page.total];
    return page.items.length ? render(page.items) : nothing && lead(nothing);
  });

  function turn(by) {
    offset = Math.max(offset + by, 0);
    list.reload();
  }

  return h(
    "div.stack.paged",
    (box || controls) && h("div.filters", box, h("div", { onchange: restart }, controls)),
    list,
    pager,
  );
}
