// The chosen series lives in the address, so that it survives a reload, a change of tab and being sent to someone.

import { at, search } from "./api.js";

export const chosenSeries = () => new URLSearchParams(location.hash.split("?")[1]).get("series");

export function chooseSeries(series) {
  history.replaceState(null, "", location.hash.split("?")[0] + search({ series }));
}

export const addressOf = (model, tab = "forecast", series) => `#/${at("models", model)}/${tab}${search({ series })}`;

export function go(address) {
  if (location.hash === address) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}
