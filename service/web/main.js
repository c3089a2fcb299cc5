// The address after the # chooses the view: /, /datasets/NAME or /models/NAME/TAB?series=ID.

import { key } from "./api.js";
import { fill } from "./dom.js";
import { live } from "./live.js";

const VIEWS = {
  datasets: () => import("./views/dataset.js"),
  models: () => import("./views/model.js"),
};

const forget = document.querySelector("#forget");

const view = live(async (reload) => {
  const [, kind, name, tab] = location.hash.split("?")[0].split("/").map(decodeURIComponent);
  document.title = name ? `${name} · Tempocast` : "Tempocast";
  const module = await (Object.hasOwn(VIEWS, kind) && name ? VIEWS[kind]() : import("./views/home.js"));
  return module.default({ name, tab, reload });
});

const offerToForget = () => (forget.hidden = !key());

forget.onclick = () => {
  sessionStorage.clear();
  location.reload();
};
addEventListener("keychange", offerToForget);
addEventListener("hashchange", () => view.reload().then(() => scrollTo(0, 0)));
// Or a file that misses its target would replace the page.
for (const event of ["dragover", "drop"]) addEventListener(event, (drag) => drag.preventDefault());
offerToForget();
fill(document.querySelector("main"), view);
