import pickle
from datetime import date, timedelta
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import incremental_info as ii
from tests.helpers.damage import sealed
from tests.helpers.strategies import assert_same_scores
from tests.helpers.streams import agreeing

KEPT = Path(__file__).parent / "data" / "format_1"
WINDOWS = {
    "plain": None,
    "sliding": ii.Sliding(8),
    "sliding_time": ii.Sliding(timedelta(seconds=9)),
    "fading": ii.Fading(3),
    "fading_time": ii.Fading(timedelta(seconds=3)),
}
LABELS = [None, True, -7, 2**80, -(2**64), 0.5, "é\ud800", b"\0", (1, ("a", None)), np.int8(3)]
KINDS = [(kind, name) for kind in (ii.Contingency, ii.Counts) for name in WINDOWS]


def filled(kind, name):
    """What the kept files hold. Never change it: add a new format's files beside them."""
    table = kind(WINDOWS[name])
    for step in range(40):
        pair = LABELS[step % 10], LABELS[step * step % 7]
        labels = pair if kind is ii.Contingency else pair[:1]
        table.update(*labels, w=1 + step % 3 / 4, t=1_700_000_000 + step - 11 * (step % 4 == 3))
    return table


def go_on(table):
    labels = agreeing(30, 3)[: 2 if isinstance(table, ii.Contingency) else 1]
    measure = "nmi" if isinstance(table, ii.Contingency) else "entropy"
    return table.trace(*labels, [measure], t=1_700_000_035 + np.arange(30))[measure].tolist()


@pytest.mark.parametrize(("kind", "name"), KINDS)
def test_a_loaded_table_goes_on_as_if_it_had_never_stopped(kind, name):
    table = filled(kind, name)
    loaded = kind.from_bytes(table.to_bytes())
    assert (loaded.window, loaded.late, loaded.cells()) == (table.window, table.late, table.cells())
    assert go_on(loaded) == go_on(table)
    assert_same_scores(loaded, table)


@pytest.mark.parametrize(("kind", "name"), KINDS)
def test_kept_files_of_format_1_load(kind, name):
    loaded = kind.from_bytes((KEPT / f"{kind.__name__.lower()}_{name}.state").read_bytes())
    table = filled(kind, name)
    assert (loaded.window, loaded.late) == (table.window, table.late)
    assert loaded.cells() == pytest.approx(table.cells(), rel=1e-14)
    assert go_on(loaded) == pytest.approx(go_on(table), abs=1e-13)


def test_every_truncation_and_every_altered_byte_is_refused():
    data = filled(ii.Contingency, "sliding_time").to_bytes()
    for place in range(len(data)):
        altered = data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1 :]
        for damaged in (data[:place], altered, data + data[: place + 1]):
            with pytest.raises(ValueError, match="state"):
                ii.Contingency.from_bytes(damaged)


def test_newer_foreign_and_absurd_data_is_refused():
    data = ii.Counts().to_bytes()
    with pytest.raises(ValueError, match=r"version 5.*upgrade"):
        ii.Counts.from_bytes(sealed(data[10:-4], version=5))
    with pytest.raises(ValueError, match="'Counts', not 'Contingency'"):
        ii.Contingency.from_bytes(data)
    with pytest.raises(ValueError, match="not a state"):
        ii.Counts.from_bytes(pickle.dumps(ii.Counts()))
    for body in (b"\xdd\xff\xff\xff\xff", b"\x91" * 10**5, b"\xdd\0\x0f\0\0" * 1000 + bytes(10**6)):
        with pytest.raises(ValueError, match="damaged"):
            ii.Counts.from_bytes(sealed(body))


def load_or_refuse(kind, body):
    try:
        table = kind.from_bytes(sealed(body))
    except ValueError:
        return
    assert all(np.isfinite(table.score(name)) for name in table._MEASURES if "entropy" in name)
    assert sum(table.cells().values()) == pytest.approx(table.total, rel=1e-9)
    assert kind.from_bytes(table.to_bytes()).cells() == table.cells()


@settings(max_examples=10 * settings().max_examples)
@given(
    st.sampled_from(KINDS), st.lists(st.tuples(st.integers(0), st.binary(max_size=3)), max_size=3)
)
def test_fuzzed_bytes_with_a_valid_checksum(kind, edits):
    body = bytearray(filled(*kind).to_bytes()[10:-4])
    for place, new in edits:
        body[place % len(body) : place % len(body) + len(new)] = new
    load_or_refuse(kind[0], bytes(body))


junk = st.recursive(
    st.none() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["kind", "length"]), inner),
    max_leaves=6,
)


@settings(max_examples=10 * settings().max_examples)
@given(st.sampled_from(KINDS), st.integers(0, 6), junk)
def test_fuzzed_fields_with_a_valid_checksum(kind, field, value):
    text = {"unicode_errors": "surrogatepass"}
    name, state = msgpack.unpackb(filled(*kind).to_bytes()[10:-4], **text)
    state[list(state)[field]] = value
    load_or_refuse(kind[0], msgpack.packb([name, state], **text))


def test_other_labels_go_by_pickle():
    counts = ii.Counts()
    counts.update_many([date(2024, 1, 1), frozenset({1})])
    with pytest.raises(TypeError, match="pickle"):
        counts.to_bytes()
    assert pickle.loads(pickle.dumps(counts)).cells() == counts.cells()
