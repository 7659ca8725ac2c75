"""Feature selection by information, for scikit-learn."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np

try:
    from sklearn import get_config
    from sklearn.base import BaseEstimator
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "incremental_info.sklearn needs its extra: pip install '.[sklearn]'"
    ) from error

from incremental_info._data.columns import library_of
from incremental_info._data.frames import (
    categorical_kinds,
    columns_of,
    is_frame,
    names_of,
    select_columns,
)
from incremental_info._data.types import Array
from incremental_info._measures.registry import checked_choice
from incremental_info._profiling.survey import checked_kinds
from incremental_info.feature_selection import EntropySelector, MutualInfoSelector
from incremental_info.feature_selection._methods import TARGET_METHODS

__all__ = ["InformationSelector"]

_WITHOUT_TARGET = {"entropy": "top", "greedy": "greedy", "medoids": "medoids"}


def _hashable(values: Any) -> Any:
    """scikit-learn lets a column of objects hold anything, so a list or a dict counts as text."""
    if getattr(values, "dtype", None) != np.dtype(object):
        return values
    return [value if isinstance(value, Hashable) else repr(value) for value in values]


class InformationSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the `k` most informative features. They may hold numbers, text and missing values.

    "top", "jmi" and "mrmr" go by the target, as `MutualInfoSelector` does. "entropy", "greedy"
    and "medoids" need none, as `EntropySelector`. "top" and "entropy" cost O(features) a row;
    the others cost O(features^2), and take up to 256. Numbers are cut into `n_bins` at the
    quantiles of the first batch, and `kinds` says where a feature is "labels" or "numbers".
    A categorical column is "labels".

    `ranking_` has each feature's place in the order chosen, from 1. `scores_` has its own
    information about the target, or else its entropy, in nats. Ids and times come last, with 0.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> InformationSelector(2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    def __init__(
        self,
        k: int = 10,
        *,
        method: str = "jmi",
        n_bins: int | None = 10,
        kinds: Mapping[Any, str] | None = None,
    ) -> None:
        self.k = k
        self.method = method
        self.n_bins = n_bins
        self.kinds = kinds

    def _new_selector(
        self, columns: Mapping[Hashable, Any]
    ) -> EntropySelector | MutualInfoSelector:
        method = checked_choice("method", self.method, [*TARGET_METHODS, *_WITHOUT_TARGET])
        kind = MutualInfoSelector if method in TARGET_METHODS else EntropySelector
        method = _WITHOUT_TARGET.get(method, method)
        kinds = categorical_kinds(columns) | checked_kinds(self.kinds)
        return kind(self.k, method=method, n_bins=self.n_bins, kinds=kinds or None)

    def _columns(self, X: Any, *, is_first: bool) -> dict[Hashable, Any]:
        if is_frame(X) and all(X.shape):
            validate_data(self, X, skip_check_array=True, reset=is_first)
        else:
            # As objects, or a list's numbers would turn into text beside its text.
            kind = object if isinstance(X, list) else None
            X = validate_data(self, X, dtype=kind, ensure_all_finite=False, reset=is_first)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return dict(zip(names, map(_hashable, columns_of(X).values()), strict=True))

    def _learn(self, selector: Any, columns: dict[Hashable, Any], y: Any) -> Self:
        if selector._supervised and y is None:
            raise ValueError(
                f"the method {self.method!r} requires y to be passed, but the target y is None"
            )
        if selector._supervised and len(getattr(y, "shape", [0])) != 1:
            y = column_or_1d(y, warn=True)
        selector.learn_many(columns, y)
        with selector._learner.guard:
            chosen, evidence = selector._ranked(len(columns))
        own = evidence.information if selector._supervised else evidence.entropy
        scores = dict(zip(evidence.names, own, strict=True))
        places = {name: place for place, name in enumerate({**chosen, **columns}, 1)}
        self._selector = selector
        self.scores_ = np.array([scores.get(name, 0.0) for name in columns])
        self.ranking_ = np.array([places[name] for name in columns])
        self._kept = min(selector.k, len(chosen) or len(columns))
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from these rows alone."""
        columns = self._columns(X, is_first=True)
        return self._learn(self._new_selector(columns), columns, y)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from these rows too, in memory that does not grow with them."""
        if not hasattr(self, "_selector"):
            return self.fit(X, y)
        self._selector.k = self.k
        return self._learn(self._selector, self._columns(X, is_first=False), y)

    def transform(self, X: Any) -> Any:
        """The columns that were chosen. Those that were not may hold anything, such as dates."""
        if not is_frame(X) or not all(X.shape):
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        names = names_of(X)
        chosen = select_columns(X, [names[at] for at in self.get_support(indices=True)])
        # A dataframe of the library that `set_output` asks for keeps its columns' types.
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform")
        is_wanted = library_of(X) == (wanted or get_config()["transform_output"])
        return chosen if is_wanted else np.asarray(chosen)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "ranking_")
        return np.asarray(self.ranking_ <= self._kept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = self.method not in tuple(_WITHOUT_TARGET)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
