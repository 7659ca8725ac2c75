"""The River classes, used as River uses them."""

import copy
import itertools
import math
import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
import river.datasets
import river.metrics
import river.stats
import scipy.stats
from river import (
    cluster,
    datasets,
    dummy,
    evaluate,
    feature_extraction,
    model_selection,
    naive_bayes,
    preprocessing,
    utils,
)
from river.checks import common
from river.feature_selection import SelectKBest

import incremental_info as ii
from incremental_info import batch, metrics, stats
from incremental_info.metrics._base import ClusteringScore
from tests.helpers.streams import agreeing

TABLE_METRICS = [kind for kind in ClusteringScore.__subclasses__() if kind is not metrics.Report]
# How to make each class, and how many variables it takes.
EVERYTHING = {kind.__name__: (kind, 2) for kind in TABLE_METRICS} | {
    "Report": (lambda **options: metrics.Report(["nmi", "purity"], beta=2, **options), 2),
    "BlockMean": (lambda **options: metrics.BlockMean(metrics.VBeta(2), 7, **options), 2),
    "Entropy": (stats.Entropy, 1),
    "JointEntropy": (stats.JointEntropy, 2),
    "ConditionalEntropy": (stats.ConditionalEntropy, 2),
    "stats.MutualInfo": (lambda **options: stats.MutualInfo(bins=ii.Bins([1, 3]), **options), 2),
    "ConditionalMutualInfo": (stats.ConditionalMutualInfo, 3),
}
every_class = pytest.mark.parametrize(("make", "arity"), EVERYTHING.values(), ids=EVERYTHING)
DATA = [column.tolist() for column in (*agreeing(70, 5), agreeing(70, 2, seed=1)[0])]
MINUTE = timedelta(minutes=1)


def after_rows(instance, arity, rows=slice(None)):
    for *sample, t in list(zip(*DATA[:arity], range(0, 700, 10), strict=True))[rows]:
        instance.update(*sample, t=t)
    return instance


@every_class
def test_rivers_own_checks(make, arity):
    instance = make(window=ii.Sliding(14))
    for check in (
        common.check_repr,
        common.check_str,
        common.check_doc,
        common.check_clone_same_class,
        common.check_clone_is_idempotent,
        common.check_init_default_params_are_not_mutable,
        common.check_get_params_matches_signature,
        common.check_pickling_supports_roundtrip,
    ):
        check(instance)
    assert instance


@every_class
@pytest.mark.parametrize("window", [ii.Sliding(14), ii.Sliding(timedelta(seconds=140))], ids=repr)
def test_a_window_survives_clone_pickle_and_copy(make, arity, window):
    expected = after_rows(make(), arity, slice(-14, None)).get()
    used = after_rows(make(window=window), arity, slice(60))
    assert used.clone().get() == make().get()
    assert after_rows(used.clone(), arity).get() == expected
    copies = pickle.loads(pickle.dumps(used)), copy.deepcopy(used)
    for instance in (*copies, used.clone(include_attributes=True), used):
        assert after_rows(instance, arity, slice(60, None)).get() == expected


@every_class
@pytest.mark.parametrize("window", [None, ii.Sliding(MINUTE), ii.Fading(9), ii.Fading(MINUTE)])
def test_bulk_and_trace_equal_the_loop(make, arity, window):
    instance, times = make(window=window), range(0, 700, 10)
    if isinstance(window, ii.Fading) and getattr(getattr(instance, "_reader", 0), "needs_whole", 0):
        with pytest.raises(ValueError, match="fading"):
            instance.get()
        return
    instance.update_many(*DATA[:arity], t=times)
    assert instance.get() == after_rows(make(window=window), arity).get()
    curve = make(window=window).trace(*DATA[:arity], every=35, t=times)
    middle = after_rows(make(window=window), arity, slice(35)).get()
    if isinstance(curve, dict):
        assert {name: values[0] for name, values in curve.items()} == middle
    else:
        assert curve.tolist() == [middle, instance.get()]


@every_class
def test_event_time(make, arity):
    instance, sample = make(window=ii.Sliding(MINUTE)), [1] * arity
    with pytest.raises(ValueError, match=r"evaluators.*Sliding\(1000\)"):
        instance.update(*sample)
    after_rows(instance, arity).advance(datetime(2024, 1, 1, tzinfo=UTC))
    assert instance.get() == make().get()
    for _ in range(7):
        instance.update(*sample, t=0)
    assert instance.late > 0
    assert instance.get() == make().get()


@pytest.mark.parametrize("name", sorted(set(EVERYTHING) - {"BlockMean"}))
def test_rivers_rolling_equals_our_window(name):
    make, arity = EVERYTHING[name]
    with pytest.warns(DeprecationWarning, match="Rolling"):
        rolling = utils.Rolling(make(), window_size=14)
    for sample in zip(*DATA[:arity], strict=True):
        rolling.update(*sample)
    assert rolling.get() == after_rows(make(window=ii.Sliding(14)), arity).get()


@pytest.mark.parametrize("kind", [k for k in TABLE_METRICS if hasattr(river.metrics, k.__name__)])
def test_drop_in_for_rivers_metric(kind):
    ours, theirs = kind(), getattr(river.metrics, kind.__name__)()
    for y_true, y_pred in zip(*DATA[:2], strict=True):
        ours.update(y_true=y_true, y_pred=y_pred)
        theirs.update(y_true=y_true, y_pred=y_pred)
    assert ours.get() == pytest.approx(theirs.get(), abs=1e-9)
    assert (ours._fmt, ours.bigger_is_better) == (theirs._fmt, theirs.bigger_is_better)
    with pytest.raises(ValueError, match="Report"):
        kind(cm=river.metrics.ConfusionMatrix())


def test_progressive_validation_of_a_clustering_pipeline():
    def make_model():
        return preprocessing.StandardScaler() | cluster.KMeans(n_clusters=7, seed=1)

    rows = list(itertools.islice(datasets.ImageSegments(), 300))
    model, y_pred = make_model(), []
    for x, _ in rows:
        y_pred.append(model.predict_one(x))
        model.learn_one(x)
    y_true = [y for _, y in rows]
    combined = (
        metrics.Q0()
        + metrics.AdjustedMutualInfo(window=ii.Sliding(100))
        + river.metrics.Homogeneity()
        + metrics.Report(["ari"])
    )
    q0, ami, homogeneity, report = evaluate.progressive_val_score(
        rows, make_model(), combined.clone()
    ).get()
    assert q0 == pytest.approx(batch.q0_score(y_true, y_pred))
    assert ami == pytest.approx(batch.adjusted_mutual_info_score(y_true[-100:], y_pred[-100:]))
    assert homogeneity == pytest.approx(batch.homogeneity_score(y_true, y_pred))
    assert report == pytest.approx({"ari": batch.adjusted_rand_score(y_true, y_pred)})


def test_direction_decides_comparisons():
    for make in (metrics.Q0, metrics.Purity, lambda: metrics.Report(["normalized_vi", "nmi"])):
        good, bad = make(), make()
        good.update_many(DATA[0], DATA[0])
        bad.update_many(DATA[0], DATA[2])
        assert good.is_better_than(bad)
        assert not bad > good


def test_a_weight_of_two_throughout_equals_repetition():
    weighted, repeated = metrics.AdjustedRand(), metrics.AdjustedRand()
    weighted.update_many(*DATA[:2], w=2)
    repeated.update_many(DATA[0] * 2, DATA[1] * 2)
    assert weighted.get() == repeated.get() < 1


def test_block_mean_is_the_mean_of_finished_blocks():
    metric = metrics.BlockMean(metrics.AdjustedRand(), 30)
    assert after_rows(metric, 2, slice(20)).get() == pytest.approx(
        batch.adjusted_rand_score(DATA[0][:20], DATA[1][:20])
    )
    blocks = [batch.adjusted_rand_score(DATA[0][i : i + 30], DATA[1][i : i + 30]) for i in (0, 30)]
    assert after_rows(metric, 2, slice(20, None)).get() == pytest.approx(np.mean(blocks))
    before = pickle.dumps(metric)
    with pytest.raises(ValueError, match="whole"):
        metric.update_many(*DATA[:2], w=0.3)
    assert pickle.dumps(metric) == before


def test_statistics_against_scipy():
    def entropy(*variables):
        return scipy.stats.entropy(np.unique(np.array(variables), axis=1, return_counts=True)[1])

    x, y, z = DATA
    assert after_rows(stats.Entropy(), 1).get() == pytest.approx(entropy(x))
    assert after_rows(stats.JointEntropy(), 2).get() == pytest.approx(entropy(x, y))
    assert after_rows(stats.ConditionalEntropy(), 2).get() == pytest.approx(
        entropy(x, y) - entropy(y)
    )
    assert after_rows(stats.ConditionalMutualInfo(base=2), 3).get() * math.log(2) == pytest.approx(
        entropy(x, z) + entropy(y, z) - entropy(x, y, z) - entropy(z)
    )


def test_fading_entropy_does_not_decay_to_zero():
    entropy = stats.Entropy(fading_factor=0.99).clone()
    entropy.update_many([0, 1] * 20_000)
    assert entropy.get() == pytest.approx(scipy.stats.entropy([0.99, 1]), abs=1e-13)


def test_statistics_inside_river_transformers():
    selector = SelectKBest(similarity=stats.MutualInfo(), k=1)
    aggregate = feature_extraction.Agg(on="signal", by=None, how=stats.Entropy())
    for y, signal, noise in zip(*DATA, strict=True):
        selector.learn_one({"noise": noise, "signal": signal}, y)
        aggregate.learn_one({"signal": signal})
    assert selector.transform_one({"noise": 0, "signal": 1}) == {"signal": 1}
    assert list(aggregate.transform_one({})) == ["signal_entropy"]


def test_block_mean_reads_columns_as_other_metrics_do():
    metric = metrics.BlockMean(river.metrics.Accuracy(), 4)
    metric.update_many(pa.array([0, 0, 1, 1]), [0, 0, 1, 0])
    assert metric.get() == 0.75
    with pytest.raises(ValueError, match="one-dimensional"):
        metric.update_many([0, 1], pa.table({"a": [0, 1], "b": [0, 1]}))


def test_block_mean_leaves_out_late_samples_and_expired_blocks():
    metric = metrics.BlockMean(river.metrics.Accuracy(), 2, window=ii.Sliding(MINUTE))
    metric.update_many([1, 1, 1, 1, 1], [1, 0, 0, 1, 1], t=[100, 1, 2, 45, 101])
    assert (metric.get(), metric.late) == (1, 2)
    metric.advance(159)  # The finished block is as old as its newest sample.
    assert metric._mean.total == 1
    metric.advance(200)
    assert metric.get() == 0
    metric.update_many([1, 1], [0, 0], t=200)
    assert (metric.get(), metric._mean.total) == (0, 1)


def test_block_mean_refuses_at_once_a_weight_that_would_jam_it():
    metric = metrics.BlockMean(metrics.AdjustedRand(), 3)
    with pytest.raises(ValueError, match="whole"):
        metric.update(0, 0, 0.5)
    metric.update_many([0, 0, 1], [0, 0, 1])
    assert metric.get() == 1


@every_class
def test_a_window_cannot_be_swapped_under_the_counts(make, arity):
    instance = after_rows(make(window=ii.Sliding(50)), arity)
    with pytest.raises(ValueError, match="another window"):
        instance.clone({"window": ii.Sliding(1)}, include_attributes=True)
    with pytest.raises(AttributeError, match="clone"):
        instance.window = None
    with pytest.raises(TypeError, match="weights"):
        instance.update_many(*[column[:2] for column in DATA[:arity]], w={0: 5, 1: 7})


def test_options_changed_later_take_effect():
    metric = after_rows(metrics.VBeta(), 2)
    metric.beta = 5
    with pytest.raises(ValueError, match="beta"):
        metric.beta = -1
    assert metric.get() == copy.deepcopy(metric).get() == after_rows(metrics.VBeta(5), 2).get()
    stat = after_rows(stats.ConditionalMutualInfo(), 3)
    bits = stat.clone({"base": 2}, include_attributes=True)
    assert bits.get() == pytest.approx(stat.get() / math.log(2))
    with pytest.raises(ValueError, match="fading_factor"):
        stats.Entropy().clone({"fading_factor": 0.5}, include_attributes=True)


def test_a_metric_compares_itself_with_a_report():
    report = after_rows(metrics.Report(["ari", "nmi"]), 2)
    assert metrics.NormalizedMutualInfo().is_better_than(report)
    assert not after_rows(metrics.NormalizedMutualInfo(), 2).is_better_than(report)


def test_a_report_ranks_models_in_successive_halving():
    def winner(metric):
        models = [dummy.PriorClassifier(), naive_bayes.GaussianNB(), dummy.NoChangeClassifier()]
        search = model_selection.SuccessiveHalvingClassifier(models, metric, budget=900)
        for x, y in river.datasets.Phishing().take(600):
            search.learn_one(x, y)
        return type(search.best_model)

    assert winner(metrics.Report(["nmi", "q0"])) is naive_bayes.GaussianNB
    assert type(pickle.loads(pickle.dumps(metrics.Report(["nmi"]).get()))) is dict


def test_the_parts_that_rivers_classes_show():
    ours, theirs = metrics.VBeta(), river.metrics.VBeta()
    entropy, their_entropy = stats.Entropy(), river.stats.Entropy()
    for true, pred in zip([0, 0, 1, 1, 2], [0, 1, 2, 2, 2], strict=True):
        for metric in (ours, theirs):
            metric.update(true, pred)
        for stat in (entropy, their_entropy):
            stat.update(pred)
    for part in ("homogeneity", "completeness"):
        assert getattr(ours, part).get() == pytest.approx(getattr(theirs, part).get())
    assert entropy.counter == their_entropy.counter
