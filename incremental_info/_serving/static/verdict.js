import { roughDuration } from "./text.js";

export const SIGNS = { good: "✓", warn: "!", bad: "✕", muted: "…" };

// A verdict is about the rows so far, so a good one is no longer current once they have paused.
export const isOutOfDate = ({ verdict, status }) => verdict.state === "ok" && status === "stalled";

export function levelOf(stream) {
  const { state, concerns } = stream.verdict;
  if (state === "attention") return ["warning", "drift"].includes(concerns[0].kind) ? "warn" : "bad";
  return state === "ok" && !isOutOfDate(stream) ? "good" : "muted";
}

export function textOf(stream) {
  return isOutOfDate(stream) ? `No rows have arrived for ${roughDuration(stream.age)}. Until then the model was doing well.` : stream.verdict.text;
}
