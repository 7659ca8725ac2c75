import { byId } from "./text.js";

const PAUSE = 400;
const HIDDEN_PAUSE = 5000;
const PATIENCE = 15000;
const RESET_PATIENCE = 8000;

export const report = byId("report") && JSON.parse(byId("report").textContent);

// A browser refuses to fetch an address that holds a password, as the page's own may.
export const address = (path) => new URL(path, location.origin + location.pathname);

// Gives the answer's JSON. A failure throws an error whose message says why, for the reader.
export async function getJson(path) {
  const response = await fetch(address(path), { signal: AbortSignal.timeout(PATIENCE) }).catch(() => null);
  if (!response) throw new Error("The monitor cannot be reached");
  if (!response.ok) throw new Error(refusal(response));
  return response.json().catch(() => Promise.reject(new Error("The monitor’s answer cannot be read")));
}

function refusal({ status }) {
  if (status === 401) return "The monitor refused the token (reload the page, and give the token as the password)";
  return status === 404 ? "The monitor no longer has this stream" : `The monitor answered with status ${status}`;
}

// Asks for the parts that are wanted now, and passes on those that have changed.
export class Source {
  tags = {};

  constructor(wanted, show, lost) {
    Object.assign(this, { wanted, show, lost });
    document.addEventListener("visibilitychange", () => this.refresh());
  }

  async refresh() {
    if (report) return this.show(report);
    clearTimeout(this.timer);
    this.isOwed = this.isAsking;
    if (this.isAsking) return;
    this.isAsking = true;
    const changed = await this.ask().catch((error) => error);
    this.isAsking = false;
    this.timer = setTimeout(() => this.refresh(), this.isOwed ? 0 : document.hidden ? HIDDEN_PAUSE : PAUSE);
    if (!(changed instanceof Error)) return this.show(changed);
    this.tags = {};
    this.lost(changed.message);
  }

  async ask() {
    const query = this.wanted();
    query.set("known", Object.values(this.tags).join());
    const parts = Object.entries(await getJson(`api/view?${query}`));
    for (const [name, { tag }] of parts) this.tags[name] = tag;
    return Object.fromEntries(parts.map(([name, { data }]) => [name, data]));
  }
}

// Gives what went wrong, if anything did.
export async function resetBaseline() {
  const request = { method: "POST", headers: { "X-Requested-With": "incremental-info" }, signal: AbortSignal.timeout(RESET_PATIENCE) };
  const response = await fetch(address("api/reference/reset"), request).catch((error) => error);
  if (response.name === "TimeoutError") return "The monitor did not answer, so the baseline may not have been reset. Look for a reset under Events.";
  if (response instanceof Error) return "Nothing was reset: the monitor cannot be reached.";
  if (response.ok) return "";
  return response.status === 409 ? response.text() : `Nothing was reset. ${refusal(response)}.`;
}
