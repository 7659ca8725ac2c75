import doctest
import importlib
import json
import math
import runpy
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import incremental_info as ii
from incremental_info import batch
from tests.helpers.features import clustered
from tests.helpers.local_spark import local_session
from tests.helpers.paths import ROOT
from tests.helpers.snippets import blocks, run_snippets
from tests.helpers.strategies import table_of
from tests.helpers.streams import agreeing

pytestmark = pytest.mark.filterwarnings("ignore:.*pandas")
TRUE, PRED = (side.tolist() for side in agreeing(3000, 6))


@pytest.fixture(scope="module")
def session(need, tmp_path_factory):
    need("java", package="pyspark")
    with pytest.MonkeyPatch.context() as patch:
        # These jobs are too short to repay Java's optimising compiler.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        session = local_session("local-cluster[2,1,1024]", tmp_path_factory.mktemp("spark"))
    session.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
    yield session
    session.stop()


@pytest.fixture(scope="module")
def spark(session):
    return importlib.import_module("incremental_info.spark")


def assert_same_bits(row, samples):
    for name, expected in table_of(samples).scores().items():
        if name in row:
            slack = 1e-12 if name in ("ami", "expected_mutual_info") else 0
            assert abs(row[name] - expected) <= slack, name


@pytest.mark.parametrize("partitions", [1, 7])
def test_the_same_bits_whatever_the_partitioning(session, spark, partitions):
    odd = [None, math.nan, -0.0, 0.0, 1.5, 2.0]
    rows = [
        (odd[true], f"c{pred}" if pred else None, n % 4, ["a", "b", None][n % 3])
        for n, (true, pred) in enumerate(zip(TRUE, PRED, strict=True))
    ]
    names = "true.label", "the `pred`", "weight", "key0 ."
    df = session.createDataFrame(rows, "a double, b string, c int, d string").toDF(*names)
    df = df.repartition(partitions)
    results = spark.scores(df, *names[:2], by=names[3], weight="weight").collect()
    assert len(results) == 3
    for result in results:
        assert len(result) == 22
        assert_same_bits(result.asDict(), [r[:3] for r in rows if r[3] == result[names[3]]])
    table = spark.contingency(df, *names[:2])
    assert table.cells() == table_of([row[:2] for row in rows]).cells()
    assert session.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3  # With the driver.


@pytest.mark.parametrize("kind", ["double", "timestamp", "timestamp_ntz"])
def test_sliding_windows(session, spark, kind):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    spell = {"double": datetime.timestamp, "timestamp_ntz": lambda t: t.replace(tzinfo=None)}
    times = [start + timedelta(seconds=n / 10) for n in range(3000)]
    rows = zip(TRUE, PRED, map(spell.get(kind, lambda t: t), times), strict=True)
    df = session.createDataFrame(list(rows), f"y int, c int, t {kind}")
    options = {"time": "t", "window": timedelta(minutes=2), "slide": "1 minute"}
    results = spark.scores(df, "y", "c", ["nmi", "q0"], **options).collect()
    assert len(results) == 6
    for result in results:
        first = round(10 * (result.window.start.timestamp() - start.timestamp()))
        part = slice(max(first, 0), first + 1200)
        assert_same_bits(result.asDict(), zip(TRUE[part], PRED[part], strict=True))


def test_fractional_empty_and_bad_weights(session, spark):
    rows = [(0, 0, 0.25, "a"), (1, 1, 1.5, "a"), (1, 0, 2.0, "a"), (0, 0, 0.0, "b")]
    df = session.createDataFrame(rows, ["y", "c", "w", "site"])
    a, b = spark.scores(df, "y", "c", by=["site"], weight="w", base=2).orderBy("site").collect()
    assert a.mutual_info == table_of([r[:3] for r in rows]).score("mutual_info", base=2)
    assert a.ari is b.nmi is None
    assert spark.scores(df.limit(0), "y", "c", ["nmi"]).first().nmi is None
    for bad in (-0.5, None, math.nan):
        spoiled = df.union(session.createDataFrame([(1, 0, bad, "a")], df.schema))
        with pytest.raises(Exception, match="a weight must be"):
            spark.contingency(spoiled, "y", "c", weight="w")


def test_mistakes_fail_on_the_driver_before_any_job(session, spark):
    df = session.range(1).selectExpr("id as y", "'a' as nmi", "array(1) as many")
    session.sparkContext.setJobGroup("mistakes", "")
    for arguments, options, message in [
        (["cluster"], {}, "no column 'cluster'"),
        (["y", ["nmii"]], {}, "unknown measure"),
        (["y"], {"average_method": "mean"}, "arithmetic"),
        (["many"], {}, "single labels"),
        (["y"], {"weight": "nmi"}, "not numbers"),
        (["y"], {"by": "nmi"}, "rename"),
        (["y"], {"window": "1 hour"}, "time="),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            spark.scores(df, "y", *arguments, **options)
    assert session.sparkContext.statusTracker().getJobIdsForGroup("mistakes") == []


def test_a_restarted_stream_emits_each_window_once(session, spark, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    rows = [{"y": y, "c": c, "t": n / 10} for n, (y, c) in enumerate(zip(TRUE, PRED, strict=True))]
    in_time, too_late = {"y": 0, "c": 5, "t": 125.0}, {"y": 0, "c": 5, "t": 1.0}

    def run(*parts):
        stream = session.readStream.schema("y int, c int, t double").json(str(inbox))
        options = {"time": "t", "window": "1 minute", "watermark": "30 seconds"}
        writer = spark.scores(stream, "y", "c", ["nmi", "ami", "ari"], **options).writeStream
        query = writer.start(
            str(tmp_path / "out"), "parquet", checkpointLocation=str(tmp_path / "cp")
        )
        for part in parts:
            (draft := tmp_path / "draft").write_text(
                "".join(json.dumps(row) + "\n" for row in part)
            )
            draft.rename(inbox / f"{len(list(inbox.iterdir()))}.json")
            query.processAllAvailable()
        query.stop()
        return session.read.parquet(str(tmp_path / "out")).orderBy("window").collect()

    assert len(run(rows[:1000], rows[1000:1600])) == 2
    results = run([in_time, too_late, *rows[1600:]], [{"y": 0, "c": 0, "t": 1000.0}])
    assert [result.window.start.timestamp() for result in results] == list(np.arange(5) * 60)
    for minute, result in enumerate(results):
        inside = [(row["y"], row["c"]) for row in [*rows, in_time] if row["t"] // 60 == minute]
        assert_same_bits(result.asDict(), inside)


def test_the_docstrings_and_the_example(session, spark, capsys):
    failed, tried = doctest.testmod(
        spark, extraglobs={"session": session}, optionflags=doctest.ELLIPSIS
    )
    assert failed == 0 < tried
    run_snippets("".join(blocks(ROOT / "docs/guides/spark.md", "python")))
    names = runpy.run_path(str(ROOT / "examples" / "spark_sites.py"))
    assert names["hourly"].where("site = 'south' and nmi < 0.5").count() == 1
    assert isinstance(spark.contingency(names["predictions"], "label", "cluster"), ii.Contingency)


def test_epoch_milliseconds_are_refused_and_a_nan_time_is_missing(session, spark):
    def windows(*times):
        df = session.createDataFrame([(1, 1, time) for time in times], "y int, c int, t double")
        return spark.scores(df, "y", "c", ["nmi"], time="t", window="1 day").collect()

    assert len(windows(1.7e9, math.nan, None)) == 1
    with pytest.raises(Exception, match="milliseconds"):
        windows(1.7e12)


def test_an_older_spark_is_refused_with_the_minimum(session, spark, monkeypatch):
    monkeypatch.delattr(spark.sql, "arrow_udf")
    with pytest.raises(ImportError, match=r"4\.1 or later"):
        spark.scores(session.range(1), "id", "id")


def test_feature_ami_takes_the_vectors_of_spark_ml(session, spark):
    from pyspark.ml.feature import VectorAssembler

    numbers, clusters = clustered(600)
    rows = [
        (*row, cluster) for row, cluster in zip(numbers.tolist(), clusters.tolist(), strict=True)
    ]
    names = [f"x{n}" for n in range(numbers.shape[1])]
    df = VectorAssembler(inputCols=names, outputCol="features").transform(
        session.createDataFrame(rows, [*names, "c"])
    )
    found = spark.feature_ami(df, ["features"], "c").first()[0]
    assert found == pytest.approx(batch.feature_ami_score(numbers, clusters))


def test_feature_ami_is_that_of_batch_and_of_each_group(session, spark):
    numbers, clusters = clustered(3000)
    columns = {
        "price": [None if n % 9 == 0 else x for n, x in enumerate(numbers[:, 0].tolist())],
        "emb": numbers[:, 1:].tolist(),
        "site": [f"s{(n % 3 + cluster) // 2}" for n, cluster in enumerate(clusters)],
        "constant": [1] * 3000,
        "row_id": list(range(3000)),
    }
    is_shuffled = np.arange(3000) % 2 == 1
    pred = np.where(is_shuffled, np.roll(clusters, 1), clusters).tolist()
    rows = zip(*columns.values(), pred, is_shuffled.tolist(), strict=True)
    df = session.createDataFrame(list(rows), [*columns, "c", "shuffled"]).repartition(3)
    expected = batch.feature_ami_score(columns, pred)
    assert spark.feature_ami(df, list(columns), "c").first()[0] == pytest.approx(expected)
    groups = dict(spark.feature_ami(df, list(columns), "c", by="shuffled").collect())
    assert groups[False] > 2 * expected > 0.05
    assert groups[True] == pytest.approx(0, abs=0.01)
