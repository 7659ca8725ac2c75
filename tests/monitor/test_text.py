"""Embeddings and their texts: new topics, words and examples, and vectors that are refused."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from prometheus_client import generate_latest
from scipy.stats import ortho_group

import incremental_info as ii
from incremental_info import batch
from incremental_info.monitor import Monitor
from tests.helpers.cutting import concerns, fed, odd_cuts, results, roughly, told
from tests.helpers.running import readings, run
from tests.helpers.texts import WORDS, stream

SETTINGS = {"features": ["embedding"], "text": "title", "window": ii.Sliding(1000)}


def watched(rows, more=None, **settings):
    return fed(None, rows.clusters, columns=rows.features() | (more or {}), **SETTINGS | settings)


def topics_opened(monitor):
    return [x for x in told(monitor, "opened") if x["concern"]["kind"] == "new_topic"]


@pytest.mark.parametrize("share", [0.1, 0.05])
def test_a_new_topic_is_found_and_described(share):
    rows = stream([(5000, 0), (4000, share)])
    monitor = watched(rows)
    (event,) = topics_opened(monitor)
    concern = event["concern"]
    assert 5000 < concern["began"] < event["row"] <= 8000
    assert concern["share"] == pytest.approx(share, abs=0.025)
    assert set(concern["words"][:3]) == set(WORDS[-1])
    assert concern["clusters"][0] == np.bincount(rows.clusters[rows.topics == 6]).argmax()
    assert event["text"].startswith("A new topic makes up")


def test_examples_are_only_in_what_is_asked_for():
    monitor = watched(stream([(5000, 0), (3000, 0.1)]))
    verdict = monitor.snapshot()["verdict"]
    (concern,) = (x for x in verdict["concerns"] if x["kind"] == "new_topic")
    assert all(set(text.split()) & set(WORDS[-1]) for text in concern["examples"])
    assert "item" in concern["examples"][0]
    assert "item" not in json.dumps(monitor.events()) + generate_latest(monitor).decode()


def test_a_topic_ends_when_its_rows_stop_and_at_a_reset():
    assert concerns(watched(stream([(5000, 0), (3000, 0.1), (3000, 0)]))) == []
    monitor = watched(stream([(5000, 0), (3000, 0.1)]))
    assert "new_topic" in concerns(monitor)
    monitor.reset_reference()
    assert "new_topic" not in concerns(monitor)


def test_a_topic_ends_when_a_new_version_gives_it_a_cluster():
    rows, is_later = stream([(5000, 0), (6000, 0.1)]), np.arange(11_000) >= 8000
    rows = rows._replace(clusters=np.where(is_later, rows.topics, rows.clusters))
    monitor = watched(rows, {"version": is_later}, model_version="version")
    assert len(topics_opened(monitor)) == 1
    assert concerns(monitor) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_stream_has_no_topic(seed):
    assert told(watched(stream([(15_000, 0)], seed)), "opened") == []


@pytest.mark.parametrize("width", [64, 48])
@pytest.mark.parametrize("first_rows", [700, 5300])
def test_another_embedding_model_starts_a_new_baseline(width, first_rows):
    rows, monitor = stream([(12_000, 0)]), Monitor(labelled=False, model_version="v", **SETTINGS)
    other = (rows.vectors @ ortho_group.rvs(64, random_state=0))[:, :width] + 0.3
    for name, part, vectors in (
        ("a", slice(first_rows), rows.vectors),
        ("b", slice(first_rows, None), other),
    ):
        texts = rows.texts[part]
        features = {"embedding": vectors[part], "title": texts, "v": [name] * len(texts)}
        monitor.update_many(None, rows.clusters[part], features=features)
    assert [(x["kind"], "Version b" in x["text"]) for x in monitor.events()] == [("reset", True)]
    assert monitor.snapshot()["verdict"]["state"] == "ok"


def test_a_flood_of_empty_texts_is_named_and_leaves_no_trace():
    rows = stream([(5000, 0), (3000, 0.3), (6000, 0)])
    rows.vectors[rows.topics == 6], rows.clusters[rows.topics == 6] = rows.vectors[0] * 3, 0
    monitor = watched(rows)
    assert "Identical vectors" in topics_opened(monitor)[0]["text"]
    assert monitor.snapshot()["verdict"]["state"] == "ok"


def test_clusters_are_described_by_words_and_keep_them_after_a_fault():
    rows = stream([(8000, 0)])
    rows.clusters[5000:] = np.random.default_rng(0).permutation(rows.clusters[5000:])
    healthy = watched(stream([(3000, 0)])).snapshot()
    assert healthy["summaries"].keys() == healthy["profiles"].keys()
    assert not any(healthy["profiles"].values())
    for found in (healthy, explained := watched(rows).explain(7000, 8000)):
        assert {x: set(y["words"][:3]) for x, y in found["summaries"].items()} == {
            str(number): set(words) for number, words in enumerate(WORDS[:-1])
        }
    assert explained["profiles_are_of_baseline"]


def test_results_do_not_depend_on_batches():
    rows, numbers = stream([(4500, 0), (4500, 0.1)]), np.arange(9000)
    rows.vectors[8000:] = rows.vectors[8000:] @ ortho_group.rvs(64, random_state=0)
    late = np.where(numbers < 3000, None, rows.clusters + numbers % 7 / 5)
    more = {"version": (numbers >= 2500).astype(int) + (numbers >= 8000), "late": late}
    settings = {"model_version": "version", "features": ["embedding", "late"]}
    whole = watched(rows, more, **settings)
    assert {x["kind"] for x in whole.events()} >= {"opened", "version", "reset"}
    assert results(watched(rows, more, cuts=odd_cuts(9000), **settings)) == roughly(results(whole))


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        (np.zeros(64), "all zeros"),
        (np.full(64, 0.1) + np.append(np.nan, np.zeros(63)), "NaN"),
        (np.full(63, 0.1), "63 numbers"),
        ("[0.1 0.2 0.3 ... 0.4 0.5 0.6]", r"\.\.\."),
    ],
)
def test_a_vector_that_cannot_be_right_is_refused(vector, message):
    rows = stream([(300, 0)])
    before = (monitor := watched(rows)).snapshot()["rows"]
    with pytest.raises(ValueError, match=message):
        monitor.update(None, 1, features={"embedding": vector})
    with pytest.raises(ValueError, match=message):
        monitor.update_many(None, [1, 1], features={"embedding": [rows.vectors[0], vector]})
    assert monitor.snapshot()["rows"] == before


@pytest.mark.parametrize("form", ["jsonl", "parquet", "csv"])
def test_vectors_and_texts_in_files(form, tmp_path):
    rows, path = stream([(1500, 0)]), tmp_path / f"rows.{form}"
    frame = pd.DataFrame({"e": rows.vectors.tolist(), "t": rows.texts, "c": rows.clusters})
    {
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda: frame.to_parquet(path),
        "csv": lambda: frame.to_csv(path, index=False),
    }[form]()
    options = "--pred", "c", "--features", "e", "--text", "t"
    (scored,) = readings("score", path, *options, "--explain")
    expected = batch.feature_ami_score(rows.vectors, rows.clusters)
    assert scored["scores"]["feature_ami"] == pytest.approx(expected, abs=1e-4)
    assert not any(scored["profiles"].values())
    for found in (scored, *readings("watch", path, *options, "--once", "--port", 0)):
        assert set(found["summaries"]["0"]["words"][:3]) == set(WORDS[0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_vectors_in_a_dataframe(frame):
    rows, monitor = stream([(600, 0)]), Monitor(labelled=False, **SETTINGS)
    columns = {"embedding": rows.vectors.tolist(), "title": rows.texts}
    monitor.update_many(None, rows.clusters, features=frame(columns))
    assert monitor.snapshot()["scores"] == watched(rows).snapshot()["scores"]


@pytest.mark.parametrize(("shift", "has_moved"), [(0, False), (0.5, True)])
def test_a_vector_is_one_column_in_drift(shift, has_moved, tmp_path):
    rows = stream([(6000, 0)])
    rows.vectors[3000:] += shift
    monitor = fed(None, rows.clusters, columns=rows.features(), drift=["embedding"])
    assert ("drift" in concerns(monitor)) == has_moved
    for name, part in zip("ab", np.split(rows.vectors, 2), strict=True):
        pd.DataFrame({"e": part.round(4).tolist()}).to_csv(tmp_path / f"{name}.csv", index=False)
    result = run(
        "drift", tmp_path / "b.csv", "--reference", tmp_path / "a.csv", "--fail-above", 0.05
    )
    assert result.exit_code == 3 * has_moved


def test_words_keep_their_marks_and_a_stray_row_is_no_example():
    titles = ["हिन्दी समाचार"] * 50 + ["plain news"] * 49 + ["हिन्दी समाचार"]
    monitor = Monitor(labelled=False, text="title")
    monitor.update_many(None, [0] * 50 + [1] * 50, features={"title": titles})
    summaries = monitor.snapshot()["summaries"]
    assert sorted(summaries["0"]["words"]) == ["समाचार", "हिन्दी"]
    assert summaries["1"]["examples"] == ["plain news"]
