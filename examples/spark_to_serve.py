"""Scale out: Spark counts a Kafka topic, and `serve` monitors the counts.

Save CONFIGURATION as monitors.toml, and run these with your own version of Spark:

    incremental-info serve monitors.toml
    spark-submit --packages org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0 spark_to_serve.py \
        localhost:9092 predictions http://127.0.0.1:8765/streams/shop/api/rows checkpoints

The monitor gets about a thousand weighted rows for each micro-batch, however large that is. Each
is posted under the batch's id, so one that Spark repeats after a crash counts once.
"""

import os
import random
import sys
import time

import httpx
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

CONFIGURATION = """
[streams.shop]
source = "http"
true = "label"
pred = "cluster"
weight = "count"
state = "shop.state"
"""
PIECES_PER_BATCH, MOST_ATTEMPTS = 1000, 300


def in_pieces(counts):
    """Cuts the counts into rows of similar weight, in an order that is random but repeatable.

    The scores need only the totals. The verdict tests a sample of the rows, and so it finds a drop
    far sooner in these than in a few dozen sorted totals.
    """
    size = max(1, sum(count for *_, count in counts) // PIECES_PER_BATCH)
    rows = [
        {"label": label, "cluster": cluster, "count": min(size, count - done)}
        for label, cluster, count in sorted(counts)
        for done in range(0, count, size)
    ]
    random.Random(repr(sorted(counts))).shuffle(rows)
    return rows


def post(url, rows, key):
    headers = {"Idempotency-Key": key}
    if token := os.environ.get("INCREMENTAL_INFO_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    for attempts_left in reversed(range(MOST_ATTEMPTS)):
        try:
            answer = httpx.post(url, json=rows, headers=headers, timeout=30, trust_env=False)
            return answer.raise_for_status()
        except httpx.HTTPError:
            if not attempts_left:
                raise
            time.sleep(1)


def start(session, brokers, topic, url, checkpoints, most_rows_per_batch=10_000_000):
    def send(batch, batch_id):
        # The query's id is kept with its checkpoints, and changes if its batches start again at 0.
        query_id = session.sparkContext.getLocalProperty("sql.streaming.queryId")
        if counts := [*map(tuple, batch.groupBy("label", "cluster").count().collect())]:
            post(url, in_pieces(counts), f"{query_id}-{batch_id}")

    options = {"kafka.bootstrap.servers": brokers, "subscribe": topic}
    options |= {"startingOffsets": "earliest", "maxOffsetsPerTrigger": most_rows_per_batch}
    messages = session.readStream.format("kafka").options(**options).load()
    parsed = sql.from_json(sql.col("value").cast("string"), "label string, cluster string")
    pairs = messages.select(parsed.alias("row")).select("row.*").dropna()
    writer = pairs.writeStream.foreachBatch(send).option("checkpointLocation", str(checkpoints))
    return writer.start()


if __name__ == "__main__":
    start(SparkSession.builder.getOrCreate(), *sys.argv[1:5]).awaitTermination()
