"""The registry of measures, which drives every other part that lists them."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from incremental_info._core.measures.formulas import AVERAGES, Formula
from incremental_info._core.tables.readers import FromCells
from incremental_info._core.tables.table import Reader
from incremental_info._data.types import Floats, Integers
from incremental_info._measures.matching import matched_accuracy
from incremental_info._measures.reduced_nmi import reduced_nmi


class Measure(NamedTuple):
    name: str
    title: str
    low: float = 0
    high: float = 1
    # None for a quantity that describes the labels and does not judge them.
    bigger_is_better: bool | None = True
    # Unchanged when the two labellings swap places.
    symmetric: bool = True
    needs_whole: bool = False
    option: str | None = None
    cost: str = "O(1)"
    # Whether `scores()` gives it without being asked by name.
    is_default: bool = True
    # For one that no running sum can keep.
    from_cells: Callable[[Integers, Integers, Floats], float] | None = None
    # False for one that depends on the number of rows by design, and so has no true value.
    has_interval: bool = True
    # More rows then bring new classes, so a comparison must not extrapolate to larger ones.
    is_for_small_classes: bool = False
    # False for one that does not depend on how the errors spread over their cells.
    weighs_each_cell: bool = True
    # The sides, 0 for classes and 1 for clusters, whose labels count by their largest cell.
    takes_largest_of: tuple[int, ...] = ()

    @property
    def is_costly(self) -> bool:
        return self.from_cells is not None or self.cost == _CHANCE_COST


def _amount(name: str, title: str, **traits: Any) -> Measure:
    """A measure in nats."""
    return Measure(name, title, high=math.inf, option="base", **traits)


def _by_name(*measures: Measure) -> dict[str, Measure]:
    return {measure.name: measure for measure in measures}


_CHANCE_COST = "see below"
_CODE_LENGTH: dict[str, Any] = {
    "symmetric": False,
    "needs_whole": True,
    "cost": "O(1); O(k) when the number of classes changes",
    "has_interval": False,
}
_OF_ONE_SIDE: dict[str, Any] = {
    "bigger_is_better": None,
    "symmetric": False,
    "weighs_each_cell": False,
}
_OF_PAIRS: dict[str, Any] = {"needs_whole": True, "weighs_each_cell": False}
_OF_ENTITIES: dict[str, Any] = {
    "is_default": False,
    "is_for_small_classes": True,
    "weighs_each_cell": False,
}
_OF_LINKED_PAIRS = _OF_PAIRS | _OF_ENTITIES

PAIR_MEASURES = _by_name(
    _amount("entropy_true", "Entropy of the classes", **_OF_ONE_SIDE),
    _amount("entropy_pred", "Entropy of the clusters", **_OF_ONE_SIDE),
    _amount("joint_entropy", "Joint entropy", bigger_is_better=None),
    _amount(
        "entropy_true_given_pred",
        "Entropy of the classes given the clusters",
        bigger_is_better=False,
        symmetric=False,
    ),
    _amount(
        "entropy_pred_given_true",
        "Entropy of the clusters given the classes",
        bigger_is_better=False,
        symmetric=False,
    ),
    _amount("mutual_info", "Mutual information"),
    Measure("nmi", "Normalised mutual information", option="average_method"),
    Measure(
        "ami",
        "Adjusted mutual information",
        low=-math.inf,
        needs_whole=True,
        option="average_method",
        cost=_CHANCE_COST,
    ),
    _amount(
        "expected_mutual_info",
        "Mutual information expected by chance",
        bigger_is_better=None,
        needs_whole=True,
        cost=_CHANCE_COST,
        has_interval=False,
    ),
    Measure("homogeneity", "Homogeneity", symmetric=False),
    Measure("completeness", "Completeness", symmetric=False),
    Measure("v_measure", "V-measure", option="beta"),
    Measure("aci", "Asymmetric clustering index", symmetric=False),
    _amount("variation_of_info", "Variation of information", bigger_is_better=False),
    Measure("normalized_vi", "Normalised variation of information", bigger_is_better=False),
    _amount("q0", "Dom's Q0", bigger_is_better=False, **_CODE_LENGTH),
    Measure("q2", "Dom's Q2", **_CODE_LENGTH),
    Measure("rand", "Rand index", **_OF_PAIRS),
    Measure("ari", "Adjusted Rand index", low=-0.5, **_OF_PAIRS),
    Measure("fowlkes_mallows", "Fowlkes-Mallows index", **_OF_PAIRS),
    Measure(
        "purity",
        "Purity",
        symmetric=False,
        cost="O(1) as a rule; O(log k) at worst",
        weighs_each_cell=False,
        takes_largest_of=(1,),
    ),
    Measure(
        "matched_accuracy",
        "Accuracy under the best one-to-one matching",
        cost="An assignment problem on the cells",
        is_default=False,
        from_cells=matched_accuracy,
        weighs_each_cell=False,
        takes_largest_of=(0, 1),
    ),
    Measure(
        "reduced_nmi",
        "Reduced normalised mutual information",
        low=-math.inf,
        symmetric=False,
        needs_whole=True,
        cost="O(cells log cells)",
        is_default=False,
        from_cells=reduced_nmi,
        has_interval=False,
    ),
    Measure("pair_precision", "Pairwise precision", symmetric=False, **_OF_LINKED_PAIRS),
    Measure("pair_recall", "Pairwise recall", symmetric=False, **_OF_LINKED_PAIRS),
    Measure("pair_f1", "Pairwise F1", **_OF_LINKED_PAIRS),
    Measure("bcubed_precision", "B-cubed precision", symmetric=False, **_OF_ENTITIES),
    Measure("bcubed_recall", "B-cubed recall", symmetric=False, **_OF_ENTITIES),
    Measure("bcubed_f1", "B-cubed F1", **_OF_ENTITIES),
    # One stray row spoils a whole class, so more rows give a lower score.
    Measure("grouping_accuracy", "Grouping accuracy", has_interval=False, **_OF_ENTITIES),
)

FEATURE_AMI = Measure("feature_ami", "AMI with the features", low=-math.inf, cost=_CHANCE_COST)
# All that a stream can be scored by.
SCORES = PAIR_MEASURES | _by_name(FEATURE_AMI)

SINGLE_MEASURES = _by_name(_amount("entropy", "Entropy", bigger_is_better=None))

_BY_LABEL: dict[str, Any] = {"bigger_is_better": False, "cost": "O(k)"}
_FROM_SUMS: dict[str, Any] = {"bigger_is_better": False, "symmetric": False}

DIVERGENCES = _by_name(
    _amount("kl", "Kullback-Leibler divergence", **_FROM_SUMS),
    _amount("cross_entropy", "Cross-entropy", **_FROM_SUMS),
    Measure("js", "Jensen-Shannon divergence", high=math.log(2), option="base", **_BY_LABEL),
    _amount("psi", "Population stability index", **_BY_LABEL),
    Measure("hellinger", "Hellinger distance", **_BY_LABEL),
    Measure("total_variation", "Total variation distance", **_BY_LABEL),
)


def nats_per_unit(base: object) -> float:
    if not (isinstance(base, Real) and 1 < float(base) < math.inf):
        raise ValueError(f"base must be a finite number above 1, such as 2 for bits, not {base!r}")
    return math.log(base)


def checked_beta(beta: object) -> float:
    if not (isinstance(beta, Real) and 0 <= float(beta) < math.inf):
        raise ValueError(f"beta must be finite and zero or more, not {beta!r}")
    return float(beta)


def checked_choice(what: str, value: object, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")
    return value


def find_measures(registry: Mapping[str, Measure], names: Iterable[str] | None) -> list[Measure]:
    """Without names, all but those that are given only when named."""
    if names is None:
        return [measure for measure in registry.values() if measure.is_default]
    listed = [names] if isinstance(names, str) else names
    return [registry[checked_choice("measure", name, registry)] for name in listed]


def check_options(measures: list[Measure], options: Mapping[str, object]) -> None:
    """Refuse an option that none of the measures takes."""
    valid = sorted({measure.option for measure in measures if measure.option})
    for option in options:
        if option not in valid:
            names = ", ".join(measure.name for measure in measures)
            raise ValueError(
                f"unknown option {option!r} for {names}; "
                + (f"choose from {', '.join(valid)}" if valid else "there are no options")
            )


def make_readers(measures: list[Measure], options: Mapping[str, object]) -> dict[str, Reader]:
    """A reader for each measure, which takes the option that applies to it."""
    unit = nats_per_unit(options.get("base", math.e))
    method = checked_choice("average_method", options.get("average_method", "arithmetic"), AVERAGES)
    settings: dict[str | None, float] = {
        "beta": checked_beta(options.get("beta", 1.0)),
        "average_method": AVERAGES.index(method),
    }
    return {
        measure.name: FromCells(measure.name, measure.from_cells, measure.needs_whole)
        if measure.from_cells
        else Formula(
            measure.name,
            settings.get(measure.option, 0),
            unit if measure.option == "base" else 1,
            measure.needs_whole,
        )
        for measure in measures
    }
