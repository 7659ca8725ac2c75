"""The log loss, under scikit-learn's name and arguments."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from incremental_info._core.base.labels import canonical
from incremental_info._data.columns import as_column
from incremental_info._data.distributions import check_probabilities
from incremental_info._data.samples import checked_weights
from incremental_info._data.types import Floats, Values, Weights
from incremental_info._measures.registry import nats_per_unit


def _sorted_labels(present: list[Any], width: int) -> list[Hashable]:
    if width == 1 and set(present) <= {0, 1}:
        return [0, 1]
    try:
        return sorted(present)
    except TypeError:
        raise ValueError("the labels cannot be sorted: give their order in labels=") from None


def _likelihoods(y_true: Values, probabilities: Floats, labels: Values | None) -> Floats:
    nested = isinstance(y_true, list) and all(isinstance(row, list) for row in y_true)
    if nested or len(getattr(y_true, "shape", ())) == 2:
        marks = np.asarray(y_true)
        if marks.shape[1] > 1 and not (np.isin(marks, (0, 1)).all() and (marks.sum(1) == 1).all()):
            raise ValueError("a two-dimensional y_true must mark one label in each row with a 1")
        if marks.shape[1] > 1:
            y_true, labels = marks.argmax(1), range(marks.shape[1])
        else:
            y_true = marks[:, 0]
    codes, known = as_column(y_true)
    if len(codes) != len(probabilities):
        raise ValueError(f"there are {len(codes)} labels, but {len(probabilities)} predictions")
    present = [known[code] for code in np.unique(codes).tolist()]
    width = probabilities.shape[1]
    order = _sorted_labels(present, width) if labels is None else [canonical(x) for x in labels]
    if width == 1:
        order = [0, 1] if len(order) == 2 and set(order) == {0, 1} else order
        probabilities = np.hstack([1 - probabilities, probabilities])
    places = {label: place for place, label in enumerate(order)}
    if not len(order) == len(places) == probabilities.shape[1]:
        raise ValueError(
            f"the predictions are for {probabilities.shape[1]} labels, but there are "
            f"{len(places)}: name each column's label once, in order, in labels="
        )
    columns = np.array([places.get(label, -1) for label in known])[codes]
    return np.where(columns < 0, 0.0, probabilities[np.arange(len(codes)), columns])


def log_loss(
    y_true: Values,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Weights = None,
    labels: Values | None = None,
    y_pred: Any = None,
    base: float = math.e,
) -> float:
    """The mean of -log p(true label), with p clipped at float64's epsilon, in O(n labels).

    The columns of `y_proba` follow `labels` as given (scikit-learn would sort them), or
    else the sorted labels of `y_true`, whatever a dataframe calls them.
    A single column is the probability of 1, or of the
    second label. A true label without a column has p = 0. Without `normalize`, the sum.
    `y_pred` is scikit-learn's older name for `y_proba`.

    >>> log_loss(["z", "a"], [[0.5, 0.5], [0.75, 0.25]], labels=["z", "a"], base=2)
    1.5
    """
    if (y_proba is None) == (y_pred is None):
        raise TypeError("give the probabilities once, as y_proba or as y_pred")
    probabilities = np.asarray(y_pred if y_proba is None else y_proba, np.float64)
    if probabilities.ndim not in (1, 2) or not probabilities.size:
        raise ValueError("y_proba must hold a probability, or a row of them, for 1 sample or more")
    check_probabilities(probabilities)
    likelihoods = _likelihoods(y_true, probabilities.reshape(len(probabilities), -1), labels)
    epsilon = np.finfo(np.float64).eps
    losses = -np.log(np.clip(likelihoods, epsilon, 1 - epsilon))
    weights = checked_weights(sample_weight, len(losses))
    weights = np.ones(len(losses)) if weights is None else weights
    total = float(np.sum(weights * losses)) / nats_per_unit(base)
    return total / float(weights.sum()) if normalize and total else total
