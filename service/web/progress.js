import { get } from "./api.js";
import { h } from "./dom.js";
import { button } from "./live.js";
import { card } from "./parts.js";

const WAIT_SECONDS = 0.5;
const RETRY_MILLISECONDS = 2000;

export const isActive = (work) => ["queued", "running"].includes(work?.status);

/** Follows the job or comparison at `path` for as long as it is on the page, and calls `done` when it has ended. */
export function progress({ title, path, work, cancel, done, changed }) {
  const [bar, status] = [h("progress", { "aria-label": title }), h("span.muted")];
  const element = card({ heading: title, beside: [status, button("Cancel", cancel)] }, bar);

  async function follow() {
    do {
      bar.value = work.progress;
      status.textContent = work.waiting_for ? `Waiting for ${work.waiting_for}` : `${Math.round(100 * work.progress)}%`;
      try {
        work = await get(path, { wait: WAIT_SECONDS });
        changed?.(work);
      } catch (problem) {
        if (problem.status >= 400 && problem.status < 500) break; // it is gone, or the key is
        status.textContent = problem.message; // a job outlives a restart of the server
        await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      }
    } while (isActive(work) && element.isConnected);
    if (element.isConnected) done();
  }

  follow();
  return element;
}
