"""Scores on Spark, beside its bare count of the same cells."""

import tempfile

import polars as pl

from benchmarks.harness import at_most, best_times, duration, row, table
from incremental_info import spark
from tests.helpers.local_spark import local_session
from tests.helpers.streams import agreeing

ROWS = 10**7


def run():
    table(
        "Spark on two cores, 10^7 rows of Parquet, 10 sites",
        "Labels",
        "All 21 scores",
        "groupBy().count()",
        "Ratio",
    )
    with tempfile.TemporaryDirectory() as folder:
        session = local_session("local[2]", folder)
        for k in (10, 100):
            true, pred = agreeing(ROWS, k)
            frame = pl.DataFrame({"y": true, "c": pred, "site": agreeing(ROWS, 10, seed=1)[0]})
            frame.write_parquet(path := f"{folder}/{k}.parquet")
            df = session.read.parquet(path)
            ours, floor = best_times(
                lambda df=df: spark.scores(df, "y", "c", by="site").collect(),
                lambda df=df: df.groupBy("site", "y", "c").count().collect(),
                seconds=20,
            )
            row(k, duration(ours), duration(floor), at_most(ours / floor, 1.5))
        session.stop()
