from hypothesis import strategies as st

import incremental_info as ii

labels = st.sampled_from([0, 1, 2, 3, "1", "a", None, (0, "x"), 2.5, -1, 2**70])
whole_weights = st.sampled_from([1, 1, 1, 2, 0, 7])
real_weights = st.sampled_from([1.0, 0.1, 0.2, 0.5, 3.75, 0.0, 1e-9, 1e6 + 0.3])


def streams(weights=whole_weights, max_size=30):
    """Lists of (true, predicted, weight)."""
    return st.lists(st.tuples(labels, labels, weights), max_size=max_size)


any_stream = streams() | streams(real_weights)


def columns(stream, count=3):
    return [[sample[i] for sample in stream] for i in range(count)]


def table_of(stream, window=None):
    table = ii.Contingency(window)
    for sample in stream:
        table.update(*sample)
    return table


def assert_same_scores(first, second):
    """To the bit, but for the two measures that are promised within 1e-12."""
    first, second = (x if isinstance(x, dict) else x.scores() for x in (first, second))
    for name in {"ami", "expected_mutual_info"} & set(first):
        assert abs(first.pop(name) - second.pop(name)) <= 1e-12, name
    assert first == second
