"""What a column is, how it is binned, and whether two samples differ by more than chance."""

from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import incremental_info as ii
from incremental_info import batch
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._profiling import chance
from incremental_info._profiling.survey import Survey
from incremental_info.feature_selection import EntropySelector, MutualInfoSelector
from incremental_info.monitor import Monitor
from tests.helpers import chance_trials as simulation
from tests.helpers.running import readings, run

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=4000)


@given(
    st.lists(st.sampled_from([0, 0, 0, 1, 1, 2.5]) | st.integers(-9, 30), min_size=1),
    st.integers(2, 12),
)
def test_ties_leave_no_bin_empty(sample, n_bins):
    sample = [*sample, sample[0]]
    bins = ii.Bins.from_quantiles(sample, n_bins)
    counts = np.bincount(bins(sample), minlength=len(bins.edges) + 1)
    assert len(counts) <= n_bins
    assert counts[1:-1].all()
    value, count = Counter(sample).most_common(1)[0]
    if n_bins >= 3 and 2 * count > len(sample):
        assert counts[bins(value)] == count


def test_bins_without_ties_are_numpys_quantiles():
    assert ii.Bins.from_quantiles(NOISE, 7).edges == tuple(np.quantile(NOISE, np.arange(1, 7) / 7))


def test_tied_levels_stay_apart_and_the_rest_are_cut_without_the_zeros():
    levels = RANDOM.choice(4, 1000, p=[0.3, 0.3, 0.3, 0.1])
    assert len(set(ii.Bins.from_quantiles(levels, 4)([0, 1, 2, 3]))) == 4
    refunds = np.append(np.zeros(9300), np.arange(1.0, 801))
    assert np.bincount(ii.Bins.from_quantiles(refunds)(refunds)).tolist() == [0, 9300, *[100] * 8]


def column_type(values, name="x", **options):
    (survey := Survey(name)).see(MixedColumn.of(values))
    return survey.column_type(10, **options)


DAYS = [date(2024, 1, 1) + timedelta(days=n // 9) for n in range(300)]


@pytest.mark.parametrize(
    ("name", "values", "objection"),
    [
        ("x", DAYS, "dates"),
        *(
            ("x", [day.strftime(form) for day in DAYS], "dates")
            for form in (
                "%Y-%m-%d",
                "%d.%m.%Y %H:%M",
                "%m/%d/%y",
                "%b %d, %Y",
                "%Y-%m-%dT%H:%M:%SZ",
            )
        ),
        ("x", [int(day.strftime("%Y%m%d")) for day in DAYS], "dates"),
        ("x", 1.7e9 + np.arange(300) // 3 * 0.5, "dates"),
        ("created_at", 1.7e12 + RANDOM.integers(10**9, size=300), "dates"),
        ("x", np.arange(300) * 3, "counts up"),
        ("x", RANDOM.permutation(300), "an id"),
        ("user_id", RANDOM.integers(10**6, size=300), "an id"),
        ("x", [f"t{n}" for n in range(300)], "an id"),
        ("x", 1.7e9 + RANDOM.integers(10**8, size=300), None),
        ("paid", RANDOM.integers(10**6, size=300), None),
        ("air_time", RANDOM.integers(600, size=300), None),
        ("x", np.sort(NOISE), None),
        ("price", np.unique(RANDOM.integers(50_000, 950_000, 500)), None),
        ("lifetime_value", RANDOM.integers(7 * 10**8, 12 * 10**8, 300), None),
        ("x", [f"1.{n % 9}.{n % 4}" for n in range(300)], None),
    ],
)
def test_ids_and_times_are_neither_numbers_nor_labels(name, values, objection):
    found = column_type(values, name).objection
    assert found is None if objection is None else objection in found


def labels(binner, values):
    return binner.column(MixedColumn.of(values)).listed()


def test_infinities_and_missing_values_have_bins_of_their_own():
    found = labels(column_type(NOISE).binner, [-np.inf, -1e300, 1e300, np.inf, None, np.nan, "NA"])
    assert len(set(found[:4])) == 4
    assert found[4:] == [None] * 3


@pytest.mark.parametrize("count", [4, 35, 3000])
def test_levels_are_one_to_float32s_precision(count):
    levels = np.round(np.random.default_rng(1).integers(count, size=20_000) * 0.37 + 0.001, 3)
    narrow = levels.astype(np.float32)
    for reference in (levels, narrow, np.append(levels, narrow)):
        binner = column_type(reference).binner
        assert labels(binner, narrow) == labels(binner, levels)


def test_whole_numbers_and_fine_measurements_are_not_rounded():
    assert len(set(labels(column_type([2**24, 2**24 + 1] * 9).binner, [2**24, 2**24 + 1]))) == 2
    fine = 1e6 + 0.5 + NOISE / 1000
    assert len(set(labels(column_type(fine).binner, fine))) == 10


@pytest.mark.parametrize("reference", [[True, False], ["FALSE", "TRUE"], [0, 1], ["t", "f"]])
def test_booleans_are_one_however_they_are_spelled(reference):
    binner = column_type(reference * 9).binner
    found = [
        labels(binner, pair) for pair in ([False, True], ["false", "True"], [0, 1], ["f", "t"])
    ]
    assert found == [found[0]] * 4
    assert set(found[0]) == set(labels(binner, reference))


def test_a_sample_does_not_depend_on_how_the_column_is_cut():
    numbers, samples = np.random.default_rng(0).random(700_000), []
    for size in (700_000, 65_000):
        survey = Survey("x")
        for start in range(0, len(numbers), size):
            survey.see(MixedColumn(numbers[start : start + size]))
        samples.append(np.sort(survey.sample()))
    assert np.array_equal(*samples)


@pytest.mark.parametrize("cells", [[[8, 2], [1, 9]], [[3, 7], [7, 3]], [[0, 6], [14, 8]]])
def test_a_tiny_table_gets_what_permutation_gives(cells):
    totals, size = np.sum(cells, 1), np.sum(cells, 0)[0]
    law = scipy.stats.hypergeom(totals.sum(), totals[0], size)

    def statistic(x):
        table = [[x, totals[0] - x], [size - x, totals[1] - size + x]]
        return scipy.stats.chi2_contingency(table, False, "log-likelihood").statistic

    every = range(law.support()[0], law.support()[1] + 1)
    exact = sum(law.pmf(x) for x in every if statistic(x) >= statistic(cells[0][0]) - 1e-9)
    assert chance.p_value(np.array(cells), 1e-4) == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize("sizes", [(20, 20), (20, 3000), (3000, 3000)], ids=str)
@pytest.mark.parametrize("kind", simulation.kinds(0))
@pytest.mark.slow
def test_the_test_holds_its_level_and_keeps_its_power(kind, sizes):
    test = *simulation.kinds(min(sizes))[kind], sizes
    assert simulation.share_of_yes(*test, False, 300) <= 0.025
    assert simulation.share_of_yes(*test, True, 20) >= 0.8


@pytest.mark.slow
def test_the_saddlepoint_agrees_with_dealing_and_resolves_any_level():
    random = np.random.default_rng(2)
    now, before = random.integers(400, size=1500), random.integers(22, 422, size=1500)
    cells = np.array([np.bincount(side, minlength=430) for side in (now, before)]).T
    cells = cells[cells.any(1)]
    assert chance._saddlepoint(cells[45:]) == pytest.approx(
        chance._simulated(cells[45:], 1e-4), rel=0.4
    )
    assert chance.p_value(np.array([[20, 0], [0, 20]]), 1e-5) < 1e-5
    assert chance.p_value(np.array([[8, 0], [0, 8]] * 2000), 1e-5) < 1e-100
    assert chance.p_value(np.array([[1, 0], [0, 1]] * 2000), 1e-5) == 1


@pytest.mark.parametrize(
    ("count", "sizes"), [(5, (2000, 3000)), (1200, (2000, 500)), (9, (20, 20))]
)
def test_the_divergence_by_chance_is_the_mean_over_shuffles(count, sizes):
    random, found = np.random.default_rng(0), []
    rows = random.integers(count, size=sum(sizes))
    for _ in range(400):
        sides = [Counter(side.tolist()) for side in np.split(random.permutation(rows), sizes[:1])]
        found.append(batch.js_divergence(*sides, pseudocount=0.5))
    cells = np.array([[side[label] for side in sides] for label in set(rows.tolist())])
    error = 4 * scipy.stats.sem(found)
    assert chance.js_by_chance(cells, 0.5) == pytest.approx(np.mean(found), abs=error)


def test_a_monitored_column_that_goes_empty_is_drift_but_an_absent_one_is_not():
    ages = np.where((np.arange(4000) >= 3000) & (RANDOM.random(4000) < 0.9), np.nan, NOISE)
    emptied, absent = (Monitor(labelled=False, drift=["age"]) for _ in range(2))
    emptied.update_many(None, [0] * 4000, features={"age": ages})
    for age in ages:
        absent.update(None, 0, features={} if np.isnan(age) else {"age": age})
    assert emptied.snapshot()["drift"]["age"]["moved"][0]["label"] == "(missing)"
    assert [each.snapshot()["alarm_counts"]["age"] for each in (emptied, absent)] == [1, 0]


def test_a_monitor_takes_kinds_and_names_binned_codes(caplog):
    old, new = RANDOM.integers(60, size=3000), 2 * RANDOM.integers(30, size=1000)
    found = []
    for kinds in ({"zip": "labels"}, None):
        monitor = Monitor(labelled=False, drift=["zip"], kinds=kinds, reference={"zip": old})
        monitor.update_many(None, [0] * 1000, features={"zip": new})
        found.append((monitor.snapshot()["drift"]["zip"]["excess"] > 0.1, "'zip'" in caplog.text))
    assert found == [(True, False), (False, True)]
    with pytest.raises(ValueError, match="'labels' or 'numbers'"):
        Monitor(kinds={"zip": "text"})


def table_sorted_by_its_target(rows=3000):
    random = np.random.default_rng(0)
    y = np.sort(random.integers(30, size=rows))
    return pd.DataFrame(
        {
            "strong": y + random.normal(size=rows),
            "weak": y + random.normal(0, 9, size=rows),
            "integers": random.integers(400, size=rows),
            "with gaps": np.where(
                random.random(rows) < 0.2, np.nan, y // 3 + random.integers(9, size=rows)
            ),
            "zeros": (random.random(rows) < 0.1) * random.lognormal(y / 9),
            "row": np.arange(rows),
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(y, "D")).strftime("%Y-%m-%d"),
            "ticket": [f"t{label}-{n % 60}" for n, label in enumerate(y)],
            "y": y,
        }
    )


@pytest.mark.parametrize("method", ["top", "jmi"])
def test_the_library_and_select_agree(tmp_path, method):
    frame = table_sorted_by_its_target()
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    arguments = "select", path, "-k", 9, "--target", "y", "--bins", 8, "--method", method
    selector = MutualInfoSelector(9, method=method, n_bins=8)
    with pytest.warns(UserWarning, match="feature|whole numbers") as caught:  # noqa: PT031
        selector.learn_many(frame.drop(columns="y"), frame.y)
        scores = selector.scores
    assert {row["feature"]: row["score"] for row in readings(*arguments)} == pytest.approx(scores)
    assert selector.selected[0] == "strong"
    assert selector.selected[5:] == ["ticket"] * (method == "top")
    for said in (run(*arguments).stderr, " ".join(str(each.message) for each in caught)):
        assert all(f"'{name}'" in said for name in ("row", "day", "ticket", "integers"))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_kinds_name_a_feature_and_say_how_to_count_it():
    frame = table_sorted_by_its_target()
    kinds = {"row": "numbers", "day": "labels", "integers": "labels", "y": "numbers"}
    selector = EntropySelector(9, method="top", n_bins=4, kinds=kinds)
    selector.learn_many(frame)
    scores = selector.clone(include_attributes=True).scores
    assert scores["row"] == pytest.approx(np.log(4))
    assert scores["y"] == pytest.approx(np.log(4), abs=0.01)
    assert scores["day"] == pytest.approx(batch.entropy(frame.day))
    assert scores["integers"] == pytest.approx(batch.entropy(frame.integers))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("late", [0, 300])
def test_integers_are_binned_row_by_row_too(late):
    selector = MutualInfoSelector(2, method="top", n_bins=5)
    for row, (noise, signal) in enumerate(zip(RANDOM.integers(400, size=4000), NOISE, strict=True)):
        selector.learn_one(
            {"signal": signal} | ({"noise": noise} if row >= late else {}), signal > 0
        )
    assert selector.scores["noise"] < 0.01


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("rows", "levels"), [(3000, 450), (12, 10**9)])
def test_noise_with_many_values_comes_after_a_weak_signal(rows, levels):
    random = np.random.default_rng(0)
    y, noise = random.integers(2, size=rows), random.integers(levels, size=rows)
    weak = np.where(random.random(rows) < 0.15, y, random.integers(2, size=rows))
    selector = MutualInfoSelector(2, method="top")
    selector.learn_many({"noise": noise, "weak": weak}, y)
    assert selector.selected == ["weak", "noise"]


def test_a_sparse_matrix_is_refused_by_name():
    with pytest.raises(TypeError, match="sparse"):
        MutualInfoSelector(1).learn_many(sparse.csr_matrix(np.eye(3)), [0, 1, 0])


@pytest.mark.parametrize("size", [2, 11, 1000])
@pytest.mark.parametrize("n_bins", [2, 7, 10])
def test_edges_are_numpys_quantiles_to_the_bit(size, n_bins):
    sample = np.random.default_rng(size).lognormal(size=size)
    expected = np.quantile(sample, np.arange(1, n_bins) / n_bins)
    assert ii.Bins.from_quantiles(sample, n_bins).edges == tuple(expected)
