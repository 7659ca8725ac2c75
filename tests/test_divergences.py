import copy
import math
import pickle
from collections import Counter
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import scipy.spatial.distance
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import incremental_info as ii
from incremental_info import batch, drift, stats
from incremental_info._measures.registry import DIVERGENCES
from tests.helpers.paths import KNOWN
from tests.helpers.strategies import labels, real_weights

BATCH = {name: name for name in DIVERGENCES} | {"kl": "kl_divergence", "js": "js_divergence"}
references = st.dictionaries(labels, st.sampled_from([1, 5, 0.25, 1e-12, 3e9]), min_size=1)
streams = st.lists(st.tuples(labels, st.sampled_from([1, 1, 2.5, 0, 1e6 + 0.3])), max_size=25)
pseudocounts = st.sampled_from([0.0, 0.5, 1e-3])
windows = st.sampled_from([None, ii.Sliding(5), ii.Fading(2)])


def by_batch(p, q, **options):
    return {name: getattr(batch, function)(p, q, **options) for name, function in BATCH.items()}


def divergence_after(reference, stream, **options):
    divergence = drift.Divergence(reference, **options)
    for sample in stream:
        divergence.update(*sample)
    return divergence


@given(references, streams, pseudocounts, windows, st.booleans())
def test_streaming_equals_batch_at_every_prefix(reference, stream, pseudocount, window, live):
    counts, followed = ii.Counts(window), ii.Counts()
    followed.update_many(list(reference), w=list(reference.values()))
    divergence = divergence_after(
        followed if live else reference, [], window=window, pseudocount=pseudocount
    )
    for label, weight in stream:
        counts.update(label, weight)
        divergence.update(label, weight)
        if live:
            followed.update(str(label)[:1])
        if not counts.total:
            assert set(divergence.scores().values()) == {0}
            continue
        p, q = counts.cells(), followed.cells() if live else reference
        scores = divergence.scores()
        assert scores == pytest.approx(by_batch(p, q, pseudocount=pseudocount), abs=1e-12)
        assert all(0 <= scores[name] <= measure.high for name, measure in DIVERGENCES.items())
        unseen = sum(n for x, n in p.items() if x not in q) / counts.total
        assert divergence.unseen == pytest.approx(unseen)


@given(references, streams, st.lists(st.tuples(labels, real_weights)), pseudocounts, st.randoms())
def test_history_leaves_no_trace(reference, stream, extra, pseudocount, random):
    options = {"window": None, "pseudocount": pseudocount}
    worn = divergence_after(reference, extra, **options)
    worn.score("kl")
    for sample in random.sample(stream, len(stream)):
        worn.update(*sample)
    for sample in extra:
        worn.revert(*sample)
    fresh = divergence_after(dict(reversed(reference.items())), [], **options)
    fresh.update_many([x for x, _ in stream], [w for _, w in stream])
    assert worn.scores() == fresh.scores() == pickle.loads(pickle.dumps(worn)).scores()


@given(references, streams.filter(lambda s: any(w for _, w in s)), pseudocounts)
def test_contributions_add_up_largest_first(reference, stream, pseudocount):
    divergence = divergence_after(reference, stream, pseudocount=pseudocount)
    for name, score in divergence.scores().items():
        terms = list(divergence.contributions(name).values())
        assert terms == sorted(terms, reverse=True)
        assert sum(terms) == pytest.approx(score**2 if name == "hellinger" else score, abs=1e-12)


def test_against_scipy():
    p, q = np.random.default_rng(0).dirichlet(np.ones(30), 2)
    kl = scipy.stats.entropy
    expected = {
        "kl": kl(p, q),
        "cross_entropy": kl(p) + kl(p, q),
        "js": scipy.spatial.distance.jensenshannon(p, q) ** 2,
        "psi": kl(p, q) + kl(q, p),
        "hellinger": math.sqrt(1 - np.sqrt(p * q).sum()),
        "total_variation": scipy.spatial.distance.cityblock(p, q) / 2,
    }
    divergence = divergence_after(dict(enumerate(q)), enumerate(p))
    assert by_batch(p, q) == pytest.approx(expected, abs=1e-14)
    assert divergence.scores() == pytest.approx(expected, abs=1e-14)
    assert divergence.score("kl", base=2) == pytest.approx(kl(p, q, base=2))


@pytest.mark.parametrize(
    "case", [case for case in KNOWN if case["metric"] in BATCH.values()], ids=lambda c: c["id"]
)
def test_known_case(case):
    p, q = ({x: n for side, x, n in case["cells"] if side == name} for name in "pq")
    expected = pytest.approx(case["expected"], rel=1e-5 if case["id"] == "js-nan" else 1e-14, abs=0)
    assert getattr(batch, case["metric"])(p, q, **case["kwargs"]) == expected
    assert (
        divergence_after(q, p.items(), **case["kwargs"]).score(case["metric"].split("_")[0])
        == expected
    )


@pytest.mark.parametrize(
    ("other", "bits"),
    [
        (scipy.stats.norm(0.5), 0.180337),
        (scipy.stats.norm(-0.5), 0.180337),
        (scipy.stats.logistic(), 0.278569),
    ],
)
def test_densities_on_a_grid(other, bits):
    grid = np.arange(-10, 10, 1e-4)
    assert batch.kl_divergence(
        scipy.stats.norm.pdf(grid), other.pdf(grid), base=2
    ) == pytest.approx(bits, abs=1e-6)


def test_gaussian_streams_meet_the_closed_forms():
    x, noise, reference = np.random.default_rng(1).normal(size=(3, 400_000))
    y = 0.6 * x + 0.8 * noise
    bins = ii.Bins(np.linspace(-6, 6, 121))
    one = 0.5 * math.log(2 * math.pi * math.e)
    shared = -0.5 * math.log(1 - 0.6**2)

    entropy, information = stats.DifferentialEntropy(bins), stats.MutualInfo(bins=bins)
    divergence = divergence_after(
        Counter(bins(reference)), [], bins=bins, window=None, pseudocount=0.5
    )
    entropy.update_many(x)
    information.update_many(x, y)
    divergence.update_many(x + 0.5)
    assert entropy.get() == pytest.approx(batch.differential_entropy(x, bins=bins), abs=1e-13)
    found = [
        entropy.get(),
        information.get(),
        divergence.score("kl"),
        batch.differential_entropy(x, y, bins=bins),
        batch.differential_entropy(x, bins=bins, given=[y]),
    ]
    assert found == pytest.approx([one, shared, 0.125, 2 * one - shared, one - shared], abs=0.01)


@pytest.mark.parametrize("window", [None, ii.Sliding(40), ii.Fading(9)])
def test_differential_entropy_reports_what_it_leaves_out(window):
    values = np.random.default_rng(2).normal(size=300)
    values[::7] = np.nan
    bins = ii.Bins([-1, -0.5, 0.2, 1])
    entropy = stats.DifferentialEntropy(bins, window=window)
    for value in values.tolist():
        entropy.update(value)
        entropy.get()
    age = np.arange(300)[::-1]
    weights = {None: age >= 0, ii.Sliding(40): age < 40, ii.Fading(9): 0.5 ** (age / 9)}[
        window
    ] * 1.0
    with pytest.warns(UserWarning, match="beyond the edges"):
        expected = batch.differential_entropy(values, bins=bins, sample_weight=weights)
    assert copy.deepcopy(entropy).get() == entropy.get() == pytest.approx(expected, abs=1e-13)
    assert entropy.outside == pytest.approx(
        weights @ (abs(values) > 1) / (weights @ (values == values))
    )


@given(st.lists(st.tuples(labels, labels, labels), min_size=1))
def test_many_variables(rows):
    x, y, z = zip(*rows, strict=True)
    joint = scipy.stats.entropy(list(Counter(rows).values()))
    chain = batch.entropy(x) + batch.conditional_entropy(y, x) + batch.conditional_entropy(z, x, y)
    assert [batch.entropy(x, y, z), chain] == pytest.approx([joint, joint], abs=1e-13)
    stat = stats.ConditionalMutualInfo()
    stat.update_many(x, y, z)
    assert stat.get() == pytest.approx(batch.conditional_mutual_info(x, y, z), abs=1e-13)


def test_single_probabilities():
    assert batch.self_information(2**-5, base=2) == 5
    assert batch.self_information([1, 0]).tolist() == [0, math.inf]
    shares = np.array([0, 1e-20, 0.3, 1])
    assert batch.binary_entropy(shares) == pytest.approx(scipy.stats.bernoulli(shares).entropy())
    with pytest.raises(ValueError, match="from 0 to 1"):
        batch.binary_entropy(math.nan)


def test_value_counts_meet_by_label():
    assert batch.kl_divergence(*(pd.Series(list(s)).value_counts() for s in ("aab", "abb"))) > 0.2


def test_an_idle_fading_stream_keeps_its_score():
    divergence = divergence_after(
        {"a": 1, "b": 3}, [("a", 1, 0), ("b", 1, 0)], window=ii.Fading(timedelta(1))
    )
    scores = divergence.scores()
    divergence.advance(2e9)
    assert divergence.scores() == scores


def test_an_empty_live_reference_shares_nothing():
    divergence = divergence_after(ii.Counts(), [("a", 1)])
    assert list(divergence.scores().values()) == [math.inf, math.inf, math.log(2), math.inf, 1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: drift.Divergence({}), "empty"),
        (lambda: drift.Divergence({"a": -1}), "counts from 0"),
        (lambda: drift.Divergence([1, 2]), "Counter"),
        (lambda: drift.Divergence({0.3: 1}, bins=ii.Bins([0])), "bin numbers"),
        (lambda: drift.Divergence({"a": 1}, pseudocount=-1), "pseudocount"),
        (lambda: drift.Divergence({"a": 1}).score("nmi"), "total_variation"),
        (lambda: batch.psi([1, 2], [1]), "entries"),
        (lambda: batch.psi([1, math.nan], [1, 1]), "missing"),
        (lambda: stats.DifferentialEntropy(ii.Bins([0])), "two edges"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.filterwarnings("error")
def test_tails_that_underflow():
    p, q = (scipy.stats.binom.pmf(np.arange(2001), 2000, share) for share in (0.5, 0.505))
    assert batch.js_divergence(p, q) == pytest.approx(0.0244, abs=1e-4)
    density = scipy.stats.norm.pdf(np.arange(-40, 40, 0.01))
    assert batch.psi(density, density) == 0


@pytest.mark.parametrize(
    ("measure", "whole"), [("js", math.log(2)), ("hellinger", 1), ("total_variation", 1)]
)
def test_contributions_against_an_empty_live_reference_add_up(measure, whole):
    divergence = drift.Divergence(ii.Counts())
    divergence.update_many(["a", "a", "a", "b"])
    assert divergence.score(measure) == whole
    assert divergence.contributions(measure) == pytest.approx({"a": 0.75 * whole, "b": whole / 4})
