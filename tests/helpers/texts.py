"""Streams of embeddings with texts, from a model that has never seen the last topic."""

from typing import NamedTuple

import numpy as np

WORDS = [
    ["audio", "sound", "player"],
    ["font", "glyph", "serif"],
    ["mail", "inbox", "spam"],
    ["disk", "backup", "archive"],
    ["image", "photo", "viewer"],
    ["network", "socket", "proxy"],
    ["game", "arcade", "shooter"],
]


class Rows(NamedTuple):
    vectors: np.ndarray
    texts: np.ndarray
    clusters: np.ndarray
    topics: np.ndarray

    def features(self):
        return {"embedding": self.vectors, "title": self.texts}


def stream(stages, seed=0, noise=1.5, width=64):
    """Each stage is a number of rows, and the share of them that are on the new topic."""
    random, known = np.random.default_rng(seed), len(WORDS) - 1
    centres = random.normal(size=(len(WORDS), width))
    is_new = np.concatenate([random.random(rows) < share for rows, share in stages])
    topics = np.where(is_new, known, random.integers(known, size=len(is_new)))
    vectors = (centres[topics] + random.normal(scale=noise, size=(len(topics), width))) / 10
    texts = [
        f"a {' '.join(random.permutation(WORDS[topic])[:2])} tool, item{number}"
        for number, topic in enumerate(topics.tolist())
    ]
    return Rows(vectors, np.array(texts), (vectors @ centres[:known].T).argmax(1), topics)
