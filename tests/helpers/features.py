"""Rows with features, and their AMIs by scikit-learn."""

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score


def clustered(rows=1500, seed=0):
    random = np.random.default_rng(seed)
    clusters = random.integers(4, size=rows)
    return random.normal(size=(rows, 3)) + np.outer(clusters, [3, 1, 0]), clusters


def by_scikit_learn(features, clusters, sample):
    edges = np.quantile(sample, [0.2, 0.4, 0.6, 0.8], axis=0).T
    bins = [np.digitize(column, own) for column, own in zip(features.T, edges, strict=True)]
    return [adjusted_mutual_info_score(each, clusters) for each in bins]
