"""The score of a clustering that has no labels."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from incremental_info._bins import checked_bin_count
from incremental_info._data.columns import Column, as_column
from incremental_info._data.frames import (
    Elements,
    categorical_kinds,
    check_feature_count,
    features_of,
)
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Values
from incremental_info._profiling.encoder import FEATURE_BINS, BinningRules
from incremental_info.batch._clustering import adjusted_mutual_info_score


def _sparse_amis(elements: Elements, clusters: Column, rules: BinningRules) -> Iterator[float]:
    """The rows that lack a feature count together, by their cluster."""
    sizes, owners = np.bincount(clusters.codes), clusters.codes[elements.vectors.rows]
    for name, places in elements.places().items():
        values = MixedColumn(elements.vectors.values[places].astype(np.float64))
        if not (binner := rules.binner(name, values)):
            continue
        bins = binner.column(values).codes
        lacking = sizes - np.bincount(owners[places], minlength=len(sizes))
        if lacking.any() or np.ptp(bins):
            codes = np.append(bins, np.full(len(sizes), -1))
            pred = np.append(owners[places], np.arange(len(sizes)))
            weights = np.append(np.ones(len(places)), lacking)
            yield adjusted_mutual_info_score(codes, pred, sample_weight=weights)


def feature_ami_score(X: Any, labels: Values, n_bins: int = FEATURE_BINS) -> float:
    """The mean AMI between the clusters and each feature, in O(features x n log n).

    It is called as scikit-learn's `silhouette_score` is. Numbers are cut into `n_bins` at their
    quantiles. Ids, times and features with one value are left out, and one cluster scores 0.
    A SciPy sparse matrix or a list of dicts costs time by the values that it holds.

    >>> feature_ami_score([[0, "a"], [0, "a"], [1, "b"], [1, "b"]], [7, 7, 8, 8])
    1.0
    """
    (columns, sparse), clusters, amis = features_of(X), as_column(labels), []
    check_feature_count(len(columns))
    rules = BinningRules(checked_bin_count(n_bins), categorical_kinds(columns))
    for name, values in ((name, MixedColumn.of(each)) for name, each in columns.items()):
        if values.length != len(clusters.codes):
            raise ValueError(f"X has {values.length:,} rows, and labels {len(clusters.codes):,}")
        binner = rules.binner(name, values)
        if binner and len((column := binner.column(values)).counts()) > 1:
            amis.append(adjusted_mutual_info_score(column, clusters))
    for elements in sparse:
        if (rows := len(elements.vectors.lengths)) != len(clusters.codes):
            raise ValueError(f"X has {rows:,} rows, and labels {len(clusters.codes):,}")
        amis += _sparse_amis(elements, clusters, rules)
    return math.fsum(amis) / len(amis) if amis else 0.0
