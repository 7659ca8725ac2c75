"""`--features` and `--model-version`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

from incremental_info import batch
from tests.helpers.features import by_scikit_learn, clustered
from tests.helpers.running import readings, refusal, run, write_csv

FEATURES, CLUSTERS = clustered(3000)


@pytest.fixture
def frame():
    columns = {f"x_{at}": column for at, column in enumerate(FEATURES.T)}
    return pd.DataFrame(columns).assign(c=CLUSTERS, coarse=CLUSTERS // 2, site=np.arange(3000) % 2)


@pytest.fixture
def path(frame, tmp_path):
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    return path


@pytest.mark.parametrize("window", [None, 500])
def test_sparse_rows_score_as_their_columns_do(tmp_path, window):
    random = np.random.default_rng(0)
    topics, sites = random.integers(5, size=3000), np.arange(3000) % 2
    words = 20 * topics[:, None] + random.integers(20, size=(3000, 3))
    rows = [
        {"c": topic, "coarse": topic // 2, "site": site, "bag": dict.fromkeys(map(str, own), 1)}
        for topic, site, own in zip(topics.tolist(), sites.tolist(), words, strict=True)
    ]
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(x) + "\n" for x in rows))
    has = (words[:, :, None] == np.arange(100)).any(1)
    flags = path, "--pred", "c", "--pred", "coarse", "--features", "bag"
    for each in readings("score", *flags, "--by", "site", *["--window", window] * bool(window)):
        own = np.flatnonzero(sites == int(each["group"]))[-(window or 3000) :]
        expected = batch.feature_ami_score(has[own], topics[own] // (1 + (each["model"] != "c")))
        assert each["scores"]["feature_ami"] == pytest.approx(expected)
    assert readings("compare", *flags)[0]["score"] == pytest.approx(
        batch.feature_ami_score(has, topics)
    )


def visits(rows):
    """Sparse rows of visitors, who each come three times within a few rows and never again."""
    random, numbers = np.random.default_rng(0), np.arange(rows)
    visitors = numbers // 30 * 10 + numbers % 10
    clusters = random.integers(4, size=rows)[visitors]
    pages = {f"x_page_{n}": np.where(numbers % 20 == n, "seen", None) for n in range(20)}
    return pd.DataFrame(pages).assign(x_visitor=visitors.astype(str), c=clusters)


@pytest.mark.parametrize("rows", [50_000, pytest.param(800_000, marks=pytest.mark.slow)])
def test_values_that_have_left_the_window_give_up_their_codes(tmp_path, rows):
    (table := visits(rows)).to_parquet(path := tmp_path / "rows.parquet")
    flags = "--features", "x_*", "--as-labels", "x_visitor", "--window", 3000
    (found,) = readings("score", path, "--pred", "c", *flags)
    window = table[-3000:].fillna("")
    amis = [adjusted_mutual_info_score(window[name], window.c) for name in window.filter(like="x_")]
    assert found["scores"]["feature_ami"] == pytest.approx(np.mean(amis))


def test_compare_finds_renumbering_among_values_that_come_and_go(tmp_path):
    numbers = np.arange(120_000)
    cities = numbers // 3000 * 30 + np.random.default_rng(0).integers(30, size=120_000)
    table = {"city": cities, "steady": cities % 2, "shifting": (cities + numbers // 3000) % 8}
    pd.DataFrame(table).to_csv(path := tmp_path / "rows.csv", index=False)
    flags = "--features", "city", "--as-labels", "city", "--pred", "steady", "--pred", "shifting"
    assert "'shifting' scores" in run("compare", path, *flags).stderr


def test_words_that_are_all_rare_count(tmp_path):
    random = np.random.default_rng(0)
    topics = random.integers(5, size=4000)
    words = 100 * topics + random.integers(100, size=4000)
    rows = ({"c": x, "bag": {y: 1}} for x, y in zip(topics.tolist(), words.tolist(), strict=True))
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(x) + "\n" for x in rows))
    (found,) = readings("score", path, "--pred", "c", "--features", "bag")
    expected = batch.feature_ami_score(words[:, None] == np.unique(words), topics)
    assert found["scores"]["feature_ami"] == pytest.approx(expected, rel=0.1)


def test_names_patterns_and_lists_in_every_format_give_one_score(frame, path, tmp_path):
    expected = pytest.approx(batch.feature_ami_score(FEATURES, CLUSTERS))
    lists = pd.DataFrame({"c": CLUSTERS, "e": FEATURES.tolist()})
    lists.to_parquet(tmp_path / "a")
    lists.to_csv(tmp_path / "b", index=False)
    (tmp_path / "c").write_text("".join(json.dumps(x) + "\n" for x in lists.to_dict("records")))
    frame.to_json(tmp_path / "d", orient="records", lines=True, double_precision=15)
    frame.iloc[:, :4].to_csv(tmp_path / "e", sep=";", decimal=",", index=False)
    cases = {path: "X_0,x_1,x_2", "a": "e", "b": "e", "c": "e", "d": "x_*", "e": "*"}
    for name, features in cases.items():
        flags = tmp_path / name, "--pred", "c", "--features", features
        assert readings("score", *flags)[0]["scores"]["feature_ami"] == expected, name
        (watched,) = readings("watch", *flags, "--once")
        latest = np.mean(by_scikit_learn(FEATURES[-1000:], CLUSTERS[-1000:], FEATURES[:200]))
        assert (watched["scores"]["feature_ami"], watched["verdict"]["state"]) == (
            pytest.approx(latest),
            "ok",
        )


def test_groups_windows_and_challengers(path):
    flags = "--pred", "c", "--pred", "coarse", "--features", "x_*", "--by", "site", "--window", 500
    for reading in readings("score", path, *flags):
        kept = np.arange(int(reading["group"]), 3000, 2)[-500:]
        own = CLUSTERS // (1 if reading["model"] == "c" else 2)
        expected = np.mean(by_scikit_learn(FEATURES[kept], own[kept], FEATURES))
        assert reading["scores"]["feature_ami"] == pytest.approx(expected)
        assert reading["model"] == "c" or reading["difference"] < 0


def test_explain_says_what_sets_a_cluster_apart(path):
    assert "x_0 above" in run("score", path, "--pred", "c", "--features", "x_*", "--explain").stdout


def test_compare_needs_no_labels(path):
    flags = path, "--pred", "c", "--pred", "site", "--features", "x_*"
    first, second = readings("compare", *flags)
    assert first["score"] == pytest.approx(batch.feature_ami_score(FEATURES, CLUSTERS))
    assert second["difference_high"] < 0
    assert "c is better than site" in run("compare", *flags).stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "--features"),
        (["--features", "y_*"], "no column 'y_*'"),
        (["--features", "x_0", "--interval"], "--interval needs"),
        (["--true", "site", "--measures", "feature_ami"], "--features"),
    ],
)
def test_mistakes(path, flags, words):
    assert words in refusal("score", path, "--pred", "c", *flags)


def test_versions_are_scored_apart_and_merge(frame, path, tmp_path):
    frame.assign(c=(CLUSTERS // 2 + frame.site) % 2, y=CLUSTERS).to_csv(path, index=False)
    expected = np.mean(
        [normalized_mutual_info_score(x, x // 2) for x in (CLUSTERS[::2], CLUSTERS[1::2])]
    )
    flags = path, "--true", "y", "--pred", "c", "--model-version", "site"
    (scored,) = readings("score", *flags, "--explain", "--save", tmp_path / "state")
    for reading in (
        scored,
        *readings("watch", *flags, "--once"),
        *readings("merge", tmp_path / "state"),
    ):
        assert reading["scores"]["nmi"] == pytest.approx(expected)
    assert {each["version"] for each in scored["by_cluster"]} == {"0", "1"}


@pytest.mark.parametrize("pattern", ["${}", "{} kg", "{}%"])
def test_numbers_with_units_get_a_notice_unless_they_are_named_as_labels(tmp_path, pattern):
    rows = [[n // 200, pattern.format(n // 4 + 0.25)] for n in range(600)]
    path = write_csv(tmp_path / "log.csv", ["c", "price"], rows)
    command = "score", path, "--pred", "c", "--features", "price"
    assert f"text such as '{pattern.format(0.25)}'" in run(*command).stderr
    assert "text such as" not in run(*command, "--as-labels", "price").stderr


@pytest.mark.parametrize(
    ("last", "words"),
    [(["Sum", 300, 44_850.5], "like a total"), (["", 1, "$"], "'$' count as text")],
)
def test_a_row_of_totals_or_units_gets_a_notice(tmp_path, last, words):
    rows = [[f"row {n}", n // 100, n + 0.5 * (n == 7)] for n in range(300)]
    path = write_csv(tmp_path / "log.csv", ["name", "c", "price"], [*rows, last])
    options = "--pred", "c", "--features", "price", "--as-numbers", "price"
    assert words in run("score", path, *options).stderr


@pytest.mark.parametrize(
    ("spellings", "is_doubted"),
    [(["Paris", "paris"], True), (["Zürich", "Zu\u0308rich"], True), (["true", "TRUE"], False)],
)
def test_a_feature_with_two_spellings_of_a_label_gets_a_notice(tmp_path, spellings, is_doubted):
    rows = [(n % 2, spellings[n % 3 % 2] if n % 2 else "false") for n in range(300)]
    path = write_csv(tmp_path / "rows.csv", ["c", "x"], rows)
    result = run("score", path, "--pred", "c", "--features", "x", "--format", "json")
    assert ("counted as different labels" in result.stderr) == is_doubted
    assert (json.loads(result.stdout)["scores"]["feature_ami"] == pytest.approx(1)) != is_doubted
