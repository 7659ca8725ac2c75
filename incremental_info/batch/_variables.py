"""The entropies of any number of variables."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias, overload

import numpy as np

from incremental_info._bins import Bins, bins_for_each, labelled
from incremental_info._data.cells import count_cells
from incremental_info._data.columns import Column
from incremental_info._data.distributions import check_probabilities
from incremental_info._data.samples import Samples
from incremental_info._data.types import Floats, Values, Weights
from incremental_info._measures.registry import nats_per_unit
from incremental_info.batch._table import entropy_of

EachBins: TypeAlias = Bins | Sequence[Bins | None] | None


def combined(columns: Sequence[Column]) -> Column:
    """One code for each combination that occurs; the labels themselves are dropped."""
    codes, count = columns[0].codes.astype(np.int64), len(columns[0].labels)
    for column in columns[1:]:
        codes = codes * len(column.labels) + column.codes.astype(np.int64, copy=False)
        count *= len(column.labels)
        if count > len(codes):
            distinct, codes = np.unique(codes, return_inverse=True)
            count = len(distinct)
    return Column(codes, range(count))


def joint_entropy(columns: Sequence[Column], weights: Floats | None) -> float:
    if not columns:
        return 0.0
    return entropy_of(count_cells(Samples([combined(columns)], weights)).weights())


def _read(
    variables: Sequence[Values], bins: EachBins, weights: Weights
) -> tuple[list[Column], Floats | None]:
    if not variables:
        raise TypeError("give at least one column")
    samples = Samples.of(labelled(variables, bins), weights)
    return samples.columns(), samples.weights


def entropy(
    *columns: Values, bins: EachBins = None, sample_weight: Weights = None, base: float = math.e
) -> float:
    """The joint entropy of columns of labels, in O(n log n) for each.

    `bins` turns numbers into labels: one `Bins` for all columns, or one or None for each.

    >>> entropy([0, 0, 1, 1], ["a", "b", "a", "b"], base=2)
    2.0
    """
    return joint_entropy(*_read(columns, bins, sample_weight)) / nats_per_unit(base)


def conditional_entropy(
    x: Values,
    *given: Values,
    bins: EachBins = None,
    sample_weight: Weights = None,
    base: float = math.e,
) -> float:
    """H(X given all the others), in O(n log n) for each column.

    >>> conditional_entropy([0, 1, 2, 3], [0, 0, 1, 1], base=2)
    1.0
    """
    columns, weights = _read([x, *given], bins, sample_weight)
    left = joint_entropy(columns, weights) - joint_entropy(columns[1:], weights)
    return max(0.0, left) / nats_per_unit(base)


def conditional_mutual_info(
    x: Values,
    y: Values,
    *given: Values,
    bins: EachBins = None,
    sample_weight: Weights = None,
    base: float = math.e,
) -> float:
    """I(X; Y given all the others), in O(n log n) for each column.

    >>> conditional_mutual_info([0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0], base=2)
    1.0
    """
    (first, second, *rest), weights = _read([x, y, *given], bins, sample_weight)
    xz, yz, xyz, z = (
        joint_entropy([*chosen, *rest], weights)
        for chosen in ([first], [second], [first, second], [])
    )
    return max(0.0, xz + yz - xyz - z) / nats_per_unit(base)


def differential_entropy(
    *columns: Values,
    bins: Bins | Sequence[Bins | None],
    given: Sequence[Values] | Values = (),
    sample_weight: Weights = None,
    base: float = math.e,
) -> float:
    """The joint differential entropy of the columns, from their histogram, in O(n log n).

    `bins` is one `Bins` for all, or one for each column and then one or None for each of
    `given`. Rows beyond the edges of `columns` are left out, with a warning that says how
    many; so are rows that miss one of their values.

    >>> differential_entropy([0.5, 1.5, 2.5, 3.5], bins=Bins([0, 1, 2, 4]), base=2)
    2.0
    """
    several = isinstance(given, list | tuple) and all(np.ndim(each) == 1 for each in given[:1])
    variables = [*columns, *(given if several else [given])]
    each_bins = bins_for_each(bins, len(variables))[: len(columns)]
    if not columns or None in each_bins:
        raise TypeError("give at least one column, and a Bins for each")
    coded, weights = _read(variables, bins, sample_weight)
    weights = np.ones(len(coded[0].codes)) if weights is None else weights
    log_volume = np.zeros(len(weights))
    for column, each in zip(coded, filter(None, each_bins), strict=False):
        log_volume += np.array([np.inf, *np.log(each._widths()), np.inf, np.nan])[column.codes]
    inside = np.isfinite(log_volume)
    total, beyond = weights[inside].sum(), weights[np.isinf(log_volume)].sum()
    if beyond:
        warnings.warn(
            f"{100 * beyond / (total + beyond):.3g}% of the mass lies beyond the edges, and is "
            "left out of the differential entropy",
            stacklevel=2,
        )
    weights = np.where(inside, weights, 0.0)
    binned = joint_entropy(coded, weights) - joint_entropy(coded[len(columns) :], weights)
    volume = float(np.sum(weights[inside] * log_volume[inside]) / total) if total else 0.0
    return (binned + volume) / nats_per_unit(base)


@overload
def self_information(p: float, *, base: float = ...) -> float: ...
@overload
def self_information(p: Values, *, base: float = ...) -> Floats: ...
@np.errstate(divide="ignore")
def self_information(p: Any, *, base: float = math.e) -> Any:
    """-log p, of a probability or of each in an array, in O(1) each.

    >>> self_information(1 / 32, base=2)
    5.0
    """
    check_probabilities(p := np.asarray(p, np.float64))
    result = np.abs(np.log(p)) / nats_per_unit(base)
    return result if p.ndim else float(result)


@overload
def binary_entropy(p: float, *, base: float = ...) -> float: ...
@overload
def binary_entropy(p: Values, *, base: float = ...) -> Floats: ...
@np.errstate(divide="ignore", invalid="ignore")
def binary_entropy(p: Any, *, base: float = math.e) -> Any:
    """The entropy of a coin, for a probability or for each in an array, in O(1) each.

    >>> binary_entropy(0.5, base=2)
    1.0
    """
    check_probabilities(p := np.asarray(p, np.float64))
    nats = np.where((p > 0) & (p < 1), -p * np.log(p) - (1 - p) * np.log1p(-p), 0.0)
    result = nats / nats_per_unit(base)
    return result if p.ndim else float(result)
