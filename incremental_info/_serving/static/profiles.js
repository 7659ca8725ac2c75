import { clock } from "./clock.js";
import { List } from "./list.js";
import { byId, element, fill, percent, span } from "./text.js";

function picture({ picture: [own, everyone] }) {
  const bar = (className, share) => {
    const node = span(className, "");
    node.style.height = `${Math.round(100 * share)}%`;
    return node;
  };
  const bins = own.map((share, place) => element("span", [bar("all", everyone[place]), bar("own", share)]));
  return element("span", bins, { className: "picture", ariaHidden: true });
}

const line = (trait) => element("span", [picture(trait), element("span", [trait.text, " ", span("muted", `(${percent(trait.share)} of its rows, ${percent(trait.overall)} of all rows)`)])], { className: "trait" });

export const quotation = (text) => element("q", text, { className: "example" });

function summaryOf({ words, traits, examples }) {
  const parts = [words.length && element("b", words.slice(0, 5).join(", ")), examples.length && quotation(examples[0]), traits.length && line(traits[0])];
  return parts.some(Boolean) ? parts.filter(Boolean) : span("muted", "nothing stands out");
}

const list = new List("profiles", {
  noun: "cluster",
  nouns: "clusters",
  columns: [
    { title: "size", cell: (row) => (row.share === null ? "–" : percent(row.share)), key: (row) => row.share ?? 0 },
    { title: "what sets it apart", isText: true, key: (row) => row.traits[0]?.share ?? 0, cell: summaryOf },
  ],
  sortBy: 1,
  detail({ words, traits, examples }) {
    const more = [...(words.length > 5 ? [`Further words: ${words.slice(5).join(", ")}.`] : []), ...examples.slice(1).map(quotation), ...traits.slice(1).map(line)];
    return more.length ? more : ["Nothing else sets it apart."];
  },
});

export function showProfiles(profiles, { settings }) {
  const { rows, of_baseline: baseline } = profiles;
  fill(byId("profiles-period"), [baseline, clock.zone], () => (baseline
    ? ["The clusters have no description of their own in this period. This is what they were in the baseline, at ", clock.node(baseline), "."] : []));
  const hasTraits = rows.some((row) => row.traits.length);
  fill(byId("profiles-note"), hasTraits ? "Bars show a feature from its lowest values to its highest: in the cluster, and behind that in all rows."
    : settings.text ? "Open a cluster for more of its words and rows." : "For embeddings, name the column of text to see each cluster’s words.");
  list.show(profiles);
}
