import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.feature_selection import mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from incremental_info import batch, feature_selection
from incremental_info._measures.registry import PAIR_MEASURES
from incremental_info.feature_selection import MutualInfoSelector
from incremental_info.sklearn import InformationSelector

METHODS = ["top", "jmi", "mrmr", "entropy", "greedy", "medoids"]


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(0)
    y, second = random.integers(2, size=(2, 2000))
    price = random.normal(3 * y)
    columns = {
        "noise": random.normal(size=2000),
        "price": np.where(random.random(2000) < 0.1, np.nan, price),
        "price_copy": price + random.normal(size=2000),
        "site": np.array(["north", None])[second ^ (random.random(2000) < 0.1)],
        "grade": random.integers(5, size=2000),
    }
    return pd.DataFrame(columns), 2 * y + second


@parametrize_with_checks([InformationSelector(2, method=method) for method in ("jmi", "greedy")])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_it_selects_what_the_streaming_selectors_do_row_by_row(method):
    X, y = (each[:600] for each in load_digits(return_X_y=True))
    X = X[:, 18:38]
    kind = (
        feature_selection.MutualInfoSelector
        if method in METHODS[:3]
        else feature_selection.EntropySelector
    )
    streamed = kind(5, method=method.replace("entropy", "top"), n_bins=10)
    for row, label in zip(X, y, strict=True):
        streamed.learn_one(dict(enumerate(row)), label)
    whole, pieces = (InformationSelector(5, method=method) for _ in range(2))
    whole.fit(X, y if method in METHODS[:3] else None)
    for start in range(0, 600, 250):
        pieces.partial_fit(X[start : start + 250], y[start : start + 250])
    assert np.argsort(whole.ranking_)[:5].tolist() == streamed.selected
    assert sorted(streamed.selected) == whole.get_support(indices=True).tolist()
    np.testing.assert_array_equal(whole.ranking_, pieces.ranking_)
    if method in METHODS[:3]:
        expected = mutual_info_classif(X.astype(int), y, discrete_features=True)
        assert whole.scores_ == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pd.DataFrame.to_numpy])
def test_text_missing_values_and_names(shop, form):
    X, y = shop
    selector = InformationSelector(2).set_output(transform="pandas")
    assert selector.fit(form(X), y).get_support(indices=True).tolist() == [1, 3]
    assert list(selector.fit_transform(X, y)) == ["price", "site"]


def test_in_a_grid_search(shop):
    X, y = shop[0].drop(columns="site").fillna(0), shop[1] // 2
    pipeline = make_pipeline(InformationSelector(), LogisticRegression())
    grid = {"informationselector__k": [1, 2], "informationselector__method": ["jmi", "entropy"]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_["informationselector__method"] == "jmi"
    assert search.best_score_ > 0.85


def test_an_id_comes_last(shop):
    with pytest.warns(UserWarning, match="'id'"):
        selector = InformationSelector(9).fit(shop[0].assign(id=range(2000)), shop[1])
    assert (selector.ranking_[-1], selector.get_support().tolist()) == (6, [True] * 5 + [False])


def test_scikit_learn_stays_optional():
    code = "import sys; sys.modules['sklearn'] = None; from incremental_info import batch, sklearn"
    assert (
        "needs its extra"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize("name", PAIR_MEASURES)
def test_pairwise_takes_any_measure(name):
    X = np.random.default_rng(0).integers([2, 3, 5], size=(300, 3)).cumsum(axis=1)
    options = {"beta": 2} if name == "v_measure" else {}
    expected = [[batch.scores(a, b, [name], **options)[name] for b in X.T] for a in X.T]
    np.testing.assert_allclose(batch.pairwise(X, name, **options), expected, atol=1e-9)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pd.DataFrame.to_numpy])
def test_pairwise_bins_numbers_and_keeps_labels(shop, form):
    X = shop[0][["noise", "price_copy", "site", "grade"]]
    labels = [pd.qcut(X[name], 4, labels=False) for name in X.columns[:2]] + [
        X.site.isna(),
        X.grade,
    ]
    expected = [[metrics.normalized_mutual_info_score(a, b) for b in labels] for a in labels]
    np.testing.assert_allclose(batch.pairwise(form(X), n_bins=4), expected, atol=1e-3)


def test_categorical_numbers_are_labels():
    codes = np.random.default_rng(0).integers(60, size=6000)
    X = pd.DataFrame({"shop": pd.Categorical(codes), "y": codes % 2})
    expected = metrics.mutual_info_score(codes, codes % 2)
    assert batch.pairwise(X, "mutual_info")[0, 1] == pytest.approx(expected)
    assert InformationSelector(1).fit(X, X.y).scores_[0] == pytest.approx(expected)


def labelled_in_part():
    """Only the rows with low noise have a target."""
    random = np.random.default_rng(0)
    y, noise = random.integers(2, size=1000), random.normal(size=1000)
    X = pd.DataFrame({"signal": y + random.normal(size=1000) / 2, "noise": noise})
    return X, np.where(noise < 0, y, np.nan)


@pytest.mark.parametrize("as_objects", [False, True])
def test_rows_without_a_target_are_skipped(as_objects):
    X, y = labelled_in_part()
    known, stream = ~np.isnan(y), MutualInfoSelector(1, n_bins=10)
    given = [None if np.isnan(x) else str(x) for x in y] if as_objects else y
    found, wanted = (
        InformationSelector(1).fit(*data) for data in [(X, given), (X[known], y[known])]
    )
    assert found.scores_ == pytest.approx(wanted.scores_)
    for row, target in zip(X.to_dict("records"), given, strict=True):
        stream.learn_one(row, target)
    assert stream.selected == found.get_feature_names_out().tolist() == ["signal"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_frame_with_dates_is_transformed_and_k_may_change_between_batches():
    X, y = labelled_in_part()
    X["day"] = pd.date_range("2024-01-01", periods=1000, freq="h")
    selector = InformationSelector(1).fit(X, y)
    assert selector.transform(X).tolist() == X[["signal"]].to_numpy().tolist()
    assert selector.set_params(k=2).partial_fit(X, y).transform(X).shape == (1000, 2)


def test_dataframe_output_keeps_the_types_of_the_chosen_columns(shop):
    X, y = shop
    X = X.assign(site=pd.Categorical(X["site"]), grade=y.astype("int8")).set_axis(X.index + 7)
    selector = InformationSelector(3, method="top").fit(X, y)
    names = list(selector.get_feature_names_out())
    assert isinstance(selector.transform(X), np.ndarray)
    pd.testing.assert_frame_equal(selector.set_output(transform="pandas").transform(X), X[names])
    frame = pl.from_pandas(X)
    assert selector.set_output(transform="polars").transform(frame).equals(frame[names])
