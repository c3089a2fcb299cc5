// Calls to the HTTP API. The key lasts as long as the browser's tab, and is sent only in a header.

import { ask } from "./dialog.js";
import { field } from "./fields.js";

/** A refusal, with the members of its problem document. */
class Problem extends Error {
  constructor(document) {
    super(document.detail);
    Object.assign(this, document);
  }
}

export const key = () => sessionStorage.getItem("key");

/** Blank options are left out, and a list repeats its option. */
export function search(options) {
  const pairs = Object.entries(options).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return text && `?${text}`;
}

export const url = (path, query = {}) => new URL(`v1/${path}${search(query)}`, document.baseURI).href;

let asking; // requests that are refused together share one question

async function askForKey(wasRefused) {
  const answer = await ask({
    title: "This server needs a key",
    text: `${wasRefused ? "That key is unknown or revoked. " : ""}\`tempocast keys create NAME\` makes one.`,
    fields: field("Key", { name: "key", type: "password", required: true, pattern: "\\s*[!-~]+\\s*" }),
    action: "Use key",
  });
  if (answer) {
    sessionStorage.setItem("key", answer.key.trim());
    dispatchEvent(new Event("keychange"));
  }
  return answer;
}

export async function send(method, path, { query, json, body = JSON.stringify(json) } = {}) {
  const sent = key();
  const headers = sent ? { authorization: `Bearer ${sent}` } : {};
  const response = await fetch(url(path, query), { method, headers, body }).catch(() => {
    const otherwise =
      body instanceof Blob ? " If it is, the file has changed since it was chosen, or is too large." : "";
    throw new Problem({ detail: `The server cannot be reached. Is it running?${otherwise}`, status: 0 });
  });
  if (response.ok) return response;
  if (response.status === 401) {
    const hasNewKey = key() !== sent || (await (asking ??= askForKey(sent).finally(() => (asking = null))));
    if (hasNewKey) return send(method, path, { query, body });
  }
  const { status } = response; // a proxy's answer is no problem document
  throw new Problem(await response.json().catch(() => ({ status, detail: `The server answered with ${status}.` })));
}

const call = (method) => async (path, json, query) => {
  const response = await send(method, path, json instanceof Blob ? { query, body: json } : { query, json });
  return response.status === 204 ? null : response.json();
};

export const [post, put, remove] = ["POST", "PUT", "DELETE"].map(call);
export const get = (path, query) => call("GET")(path, undefined, query);

export const at = (collection, name) => `${collection}/${encodeURIComponent(name)}`;

export async function exists(path) {
  try {
    return Boolean(await get(path));
  } catch (problem) {
    if (problem.status === 404) return false;
    throw problem;
  }
}
