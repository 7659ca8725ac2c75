"""The words that set some texts apart from the others, and a few typical texts."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import rel_entr

from incremental_info._data.columns import Column, as_column, places_by_label
from incremental_info._data.types import Array

# In characters: what is read of a text, and what is shown of it.
LONGEST_TEXT, _LONGEST_EXAMPLE = 1000, 160
# Python's \w lacks the marks that are part of a word: accents, and the vowels of many scripts.
_LETTER = r"[\w\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff]"
_WORD = re.compile(rf"(?<!{_LETTER})[^\W\d_]{_LETTER}{{1,29}}(?!{_LETTER})")
# A word must come from this many rows, so that it never gives away a single one.
_FEWEST_ROWS = 5
# It must also carry this many nats in all the rows together, or it could be chance.
_LEAST_EVIDENCE = 7
_MOST_WORDS, _MOST_EXAMPLES = 8, 3


def as_text(value: object) -> str:
    return "" if value is None else str(value)[:LONGEST_TEXT]


@lru_cache(maxsize=8192)
def _words_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_WORD.findall(text.lower())))


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_EXAMPLE else f"{text[: _LONGEST_EXAMPLE - 1]}…"


def _examples(texts: Sequence[str], places: Array, scores: Array) -> list[str]:
    """Those with the most telling words for their length, each once."""
    found: dict[str, None] = {}
    if (is_telling := scores[places] > 0).any():
        places = places[is_telling]
    for place in places[np.argsort(-scores[places].round(9), kind="stable")].tolist():
        found |= {text: None} if (text := _shortened(texts[place])) else {}
        if len(found) == _MOST_EXAMPLES:
            break
    return list(found)


def summaries_of(texts: Sequence[str], groups: Column) -> dict[Hashable, dict[str, Any]]:
    """For each group: its `words`, by what they add to the mutual information of word and group,
    and its `examples`. Costs O(the words of all texts)."""
    lists = [*map(_words_in, texts)]
    words, lengths = as_column([*chain(*lists)]), np.array([*map(len, lists)], np.int64)
    rows, sizes = np.arange(len(texts)).repeat(lengths), np.bincount(groups.codes)
    width = max(1, len(words.labels))
    keys = groups.codes[rows].astype(np.int64) * width + words.codes
    cells, cell_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
    owners, codes = np.divmod(cells, width)
    share, overall = counts / sizes[owners], np.bincount(words.codes)[codes] / max(1, len(texts))
    gains = counts * np.log(share / overall)
    evidence = sizes[owners] * (rel_entr(share, overall) + rel_entr(1 - share, 1 - overall))
    # The other groups differ from all rows too, the more so the larger this one is.
    evidence /= (1 - sizes[owners] / (len(texts) + 1)).clip(1e-9)
    gains *= (gains > 0) & (counts >= _FEWEST_ROWS) & (evidence > _LEAST_EVIDENCE)
    scores = np.bincount(rows, gains[cell_of], len(texts)) / np.sqrt(lengths + 5)
    best: dict[Hashable, list[str]] = {}
    telling = (
        (-round(gains[x], 9), words.labels[codes[x]], owners[x]) for x in np.flatnonzero(gains)
    )
    for _, word, owner in sorted(telling):
        best.setdefault(groups.labels[owner], []).append(word)
    return {
        group: {
            "words": best.get(group, [])[:_MOST_WORDS],
            "examples": _examples(texts, at, scores),
        }
        for group, at in places_by_label(groups).items()
    }
