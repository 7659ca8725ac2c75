import { report, resetBaseline } from "./source.js";
import { byId } from "./text.js";

const SHOWN_MILLISECONDS = 15000;
const QUESTION = "Use the current data as the new baseline? Drops and drift so far will count as normal.";
const DONE = "The baseline was reset. The model’s current score now counts as normal, and the next window becomes the reference for drift. "
  + "Rules, warnings and a model that is no better than chance are not affected.";
let timer;

export function showResetResult(text, level = "") {
  clearTimeout(timer);
  Object.assign(byId("reset-result"), { textContent: text, className: `banner ${level}`, hidden: !text });
}

export function offerReset(afterwards) {
  const button = Object.assign(byId("reset"), { hidden: Boolean(report) });
  button.onclick = async () => {
    if (!confirm(QUESTION)) return;
    button.disabled = true;
    showResetResult("Resetting the baseline…", "muted");
    const failure = await resetBaseline();
    button.disabled = false;
    showResetResult(failure || DONE, failure ? "bad" : "good");
    if (!failure) timer = setTimeout(() => showResetResult(""), SHOWN_MILLISECONDS);
    afterwards();
  };
}
