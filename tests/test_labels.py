"""Single and bulk updates agree on what a label is, whatever holds the column."""

from collections import Counter, namedtuple
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import incremental_info as ii
from incremental_info import batch
from tests.helpers.streams import agreeing

NAN = float("nan")
MISSING = [None, NAN, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]
MISSING += [Decimal("NaN"), complex(NAN, 0), pa.scalar(None, pa.int8())]


def counted(values):
    """The cells, after checking that a loop and both bulk routes give the same."""
    looped, bulk, windowed = ii.Counts(), ii.Counts(), ii.Counts(ii.Sliding(10**6))
    for value in values:
        looped.update(value)
    bulk.update_many(values)
    windowed.update_many(values)
    assert looped.cells() == bulk.cells() == windowed.cells()
    assert batch.scores(values, values, ["entropy_true"])["entropy_true"] == pytest.approx(
        looped.score("entropy")
    )
    return looped.cells()


def test_labels_compare_as_dict_keys():
    ones = [1, 1.0, True, np.int64(1), np.uint8(1), np.float32(1), Decimal(1)]
    for start in range(len(ones)):
        assert counted([*ones[start:], *ones[:start], "1", b"1"]) == {1: 7, "1": 1, b"1": 1}
    # These pairs share a hash.
    assert len(counted([-1, -2, 0, 2**61 - 1, 5, 2**61 + 4, ""])) == 7


def test_every_missing_value_is_none():
    assert counted(MISSING) == {None: len(MISSING)}
    assert counted([(1, (value,)) for value in MISSING]) == {(1, (None,)): len(MISSING)}
    point = namedtuple("point", "x y")
    assert counted([point(1, NAN), (1, None)]) == {(1, None): 2}


def test_numpy_scalars_come_back_as_python_ones():
    values = [np.int16(3), np.float64(0.5), np.str_("a"), np.bool_(False)]
    assert [type(label) for label in counted(values)] == [int, float, str, bool]


TEXT = ["b", None, "a", "b", "", "a\0b", "é" * 9]
NUMBERS = [3, None, -7, 3, 2**62 + 1]
FLOATS = [0.0, -0.0, NAN, 1.5, None]
DAYS = [datetime(2024, 1, 1), None, datetime(2024, 1, 2)]
HOLDERS = {
    "tuple": (TEXT, tuple),
    "numpy objects": (TEXT, lambda v: np.array(v, object)),
    "numpy text": (["b", "a", "b"], np.array),
    "numpy floats": (FLOATS, lambda v: np.array(v, np.float32)),
    "numpy bools": ([True, False, True], np.array),
    "numpy big-endian": ([1, 300, 1], lambda v: np.array(v, ">i4")),
    "numpy int8 extremes": ([-128, 127, 0], lambda v: np.array(v, np.int8)),
    "numpy int64 extremes": ([-(2**63), 2**63 - 1], np.array),
    "numpy uint64": ([2**64 - 1, 2**64 - 2], lambda v: np.array(v, np.uint64)),
    "numpy strided": ([5, 9, 5], lambda v: np.repeat(v, 2)[::2]),
    "numpy times": (DAYS, lambda v: np.array(v, "datetime64[us]")),
    "pandas text": (TEXT, pd.Series),
    "pandas python text": (TEXT, lambda v: pd.Series(v, dtype="string[python]")),
    "pandas objects": ([1, "1", None, 1.0], pd.Series),
    "pandas nullable": (NUMBERS, lambda v: pd.Series(v, dtype="Int64")),
    "pandas categories": (["b", None, "a"], lambda v: pd.Series(v, dtype="category")),
    "pandas index": (FLOATS, pd.Index),
    "pandas times": (DAYS, pd.Series),
    "polars text": (TEXT, pl.Series),
    "polars categories": (TEXT, lambda v: pl.Series(v, dtype=pl.Categorical)),
    "polars integers": (NUMBERS, pl.Series),
    "polars floats": (FLOATS, pl.Series),
    "polars nulls": ([None], pl.Series),
    "arrow text": (TEXT, pa.array),
    "arrow slice": (TEXT, lambda v: pa.array(["x", *v])[1:]),
    "arrow large text": (TEXT, lambda v: pa.array(v, pa.large_string())),
    "arrow integers": (NUMBERS, pa.array),
    "arrow floats": (FLOATS, pa.array),
    "arrow chunks": (TEXT, lambda v: pa.chunked_array([v[:2], [], v[2:]], pa.string())),
    "arrow dictionaries": (
        TEXT,
        lambda v: pa.chunked_array([pa.array(p).dictionary_encode() for p in (v[:2], v[2:])]),
    ),
}


@pytest.mark.parametrize("copies", [1, 1500])
@pytest.mark.parametrize(("values", "holder"), HOLDERS.values(), ids=HOLDERS)
def test_every_kind_of_column(values, holder, copies):
    expected = Counter(None if value != value else value for value in values * copies)
    assert counted(holder(values * copies)) == expected


def test_masked_values_are_missing():
    counts = ii.Counts()
    counts.update_many(np.ma.array([1, 2, 3], mask=[0, 1, 1]))
    assert counts.cells() == {1: 1, None: 2}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("spread", [1, 10**9])
@pytest.mark.parametrize("k", [7, 3000])
def test_long_integer_columns_with_outliers(k, spread, weighted):
    y_true, y_pred = (column * spread for column in agreeing(600_000, k))
    y_true[[1, 599_998]] = -5, 2**62
    y_pred[[2, 300_001]] = 10**6, -(2**63)
    table = ii.Contingency()
    table.update_many(y_true, y_pred, np.full(len(y_true), 0.5) if weighted else None)
    expected = Counter(zip(y_true.tolist(), y_pred.tolist(), strict=True))
    assert table.cells() == {key: n / (1 + weighted) for key, n in expected.items()}


@pytest.mark.parametrize("holder", [pl.Series, pa.array])
def test_long_text_columns(holder):
    y_true, y_pred = ([f"label {n}" * (n % 3) for n in c.tolist()] for c in agreeing(600_000, 30))
    table = ii.Contingency()
    table.update_many(holder(y_true), holder(y_pred))
    assert table.cells() == Counter(zip(y_true, y_pred, strict=True))


@pytest.mark.parametrize(
    ("values", "error"),
    [
        (np.zeros((2, 1)), ValueError),
        (pd.DataFrame({"a": [1, 2]}), ValueError),
        (pl.DataFrame({"a": [1, 2]}), ValueError),
        ("ab", TypeError),
        ({1, 2}, TypeError),
        ([[1], [2]], TypeError),
        (pa.array([[1], [2]]), TypeError),
    ],
)
def test_what_is_not_a_column_is_refused(values, error):
    with pytest.raises(error):
        ii.Counts().update_many(values)


@pytest.mark.parametrize("distinct", [3, 500, 9000])
@pytest.mark.parametrize("null", [False, True])
def test_long_text_in_chunks_and_slices(distinct, null):
    texts = ["é" * (n % 9) + "x" * (n % 4 * 5) + str(n)[: n % 5] for n in range(distinct)] + [
        None
    ] * null
    random = np.random.default_rng(0)
    parts = [pl.Series(texts).gather(random.integers(len(texts), size=60_000)) for _ in range(2)]
    columns = [whole := pl.concat([parts[0][7:], parts[1]], rechunk=False)]
    for kind in (pa.string(), pa.large_string()):
        first, second = (pa.array(part.to_list(), kind) for part in parts)
        columns.append(pa.chunked_array([first[7:], second]))
    for column in columns:
        (counts := ii.Counts()).update_many(column)
        assert counts.cells() == Counter(whole.to_list())


@pytest.mark.parametrize("texts", [[""], ["", "\0", "a", "a\0"], ["a" * n for n in range(15)]])
def test_long_arrow_text_to_the_last_byte_of_its_buffer(texts):
    (counts := ii.Counts()).update_many(pa.array(texts[::-1] * 60_000))
    assert counts.cells() == dict.fromkeys(texts, 60_000)
