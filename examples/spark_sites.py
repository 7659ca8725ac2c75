"""Scores a million predictions on Spark, by site and by hour. One site's clusterer decays."""

from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from incremental_info import spark

session = SparkSession.builder.getOrCreate()
row = sql.col("id")
site = sql.when(row % 2 == 0, "north").otherwise("south")
confused = (site == "south") & (sql.rand(seed=1) < row / 2_000_000)
label = sql.pmod(sql.hash(row), sql.lit(5))
predictions = session.range(1_000_000).select(
    site.alias("site"),
    (row * 0.0108).alias("seconds"),
    label.alias("label"),
    sql.when(confused, row % 5).otherwise(label).alias("cluster"),
)

hourly = spark.scores(
    predictions, "label", "cluster", ["nmi", "ari"], by="site", time="seconds", window="1 hour"
)
hourly.orderBy("site", "window").show(truncate=False)
print(spark.contingency(predictions, "label", "cluster"))
