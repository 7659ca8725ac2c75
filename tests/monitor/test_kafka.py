"""The Kafka source against a real broker."""

import json
import runpy
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from confluent_kafka.admin import NewPartitions

from tests.helpers.broker import JARS, PASSWORD, USER, Broker, Topic
from tests.helpers.local_spark import local_session
from tests.helpers.needs import skip_or_fail_in_ci
from tests.helpers.paths import ROOT
from tests.helpers.running import refusal
from tests.helpers.watching import COLUMNS, eventually, fetch, json_lines, scores_of, watching

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kafka")]
LATEST = "--kafka-option", "auto.offset.reset=latest"


@pytest.fixture(scope="module")
def broker(need, tmp_path_factory):
    if not (JARS / "broker").is_dir():
        skip_or_fail_in_ci("there is no Kafka broker: run `make kafka`")
    (broker := Broker(need("java"), tmp_path_factory.mktemp("kafka"))).start()
    yield broker
    broker.kill()


def test_counts_are_exact_across_kills_of_the_watcher_and_the_broker(broker, state):
    topic, lines = Topic(broker, 3), json_lines(30_000)
    arguments = topic.address, *COLUMNS, "--state", state

    def trickle():
        for start in range(0, 30_000, 500):
            topic.send(lines[start : start + 500], (0, 1, 2))
            time.sleep(0.15)

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(trickle)
        for rows in (2000, 6000):
            with watching(*arguments) as watch:
                eventually(watch.snapshot, lambda x, rows=rows: x["rows"] >= rows)
        with watching(*arguments) as watch:
            eventually(watch.snapshot, lambda x: x["rows"] >= 10_000)
            broker.kill()
            eventually(lambda: "source_down" in watch.warnings())
            assert fetch(watch.url + "readyz")[0] == 503
            broker.start()
            sending.result()
            assert watch.until(rows=30_000, warnings=[])["scores"] == scores_of(lines)
    with watching(*arguments) as watch:
        assert watch.until(rows=30_000, lost=0)["scores"] == scores_of(lines)


def test_an_outage_does_not_time_out_joins(broker):
    topic = Topic(broker)
    rows = {x: [json.dumps({"id": n, x: n % 3}) for n in range(100)] for x in "cy"}
    with watching(topic.address, *COLUMNS, "--id", "id", "--join-timeout", "10s") as watch:
        topic.send(rows["c"])
        watch.until(pending=100)
        broker.kill()
        time.sleep(10)
        broker.start()
        topic.send(rows["y"])
        assert watch.until(received=200)["rows"] == 100


def test_only_committed_transactions_count(broker, state):
    topic, lines = Topic(broker), json_lines(500)
    topic.producer = producer = topic.new_producer(transactional_id=topic.name)
    producer.init_transactions(60)
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        topic.send(lines[100 * number : 100 * (number + 1)])
        end(60)
    producer.begin_transaction()
    topic.send(lines[400:])
    arguments = topic.address, *COLUMNS, "--state", state
    with watching(*arguments) as watch:
        watch.until(rows=200)
        time.sleep(1.5)  # It must not go past the transaction that is still open.
        watch.stop()
    producer.commit_transaction(60)
    with watching(*arguments) as watch:
        snapshot = watch.until(rows=300, lost=0, warnings=[])
    assert snapshot["scores"] == scores_of(lines[:100] + lines[200:300] + lines[400:])


def test_compaction_counts_no_row_again(broker, state):
    topic = Topic(broker, cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0)
    lines, arguments = json_lines(2001), (topic.address, *COLUMNS, "--state", state)
    topic.send(lines[:1000], key=str)
    with watching(*arguments) as watch:
        watch.until(rows=1000)
        watch.stop()
    topic.send(lines[1000:2000], key=str)
    time.sleep(0.3)
    topic.send(lines[2000:], key=lambda _: "starts a new segment")
    eventually(topic.offsets, lambda offsets: len(offsets) == 1001)
    with watching(*arguments) as watch:
        assert watch.until(rows=2001)["scores"] == scores_of(lines)


@pytest.mark.parametrize("options", [(), LATEST], ids=["from the start", "from the end"])
def test_rows_that_retention_removed_are_counted_as_lost(broker, state, options):
    topic = Topic(broker, retention_ms=4000, segment_ms=100)
    arguments = topic.address, *COLUMNS, "--state", state, *options
    with watching(*arguments) as watch:
        eventually(state.exists)
        topic.send(json_lines(100))
        watch.until(rows=100)
        watch.stop()
    topic.send(json_lines(700))
    eventually(topic.offsets, lambda offsets: not offsets)
    with watching(*arguments) as watch:
        topic.send(json_lines(50))
        watch.until(rows=150, lost=700)
        assert "700 unread rows" in watch.warnings()["rows_lost"]


def test_an_added_partition_is_read_from_its_start(broker):
    topic, lines = Topic(broker), json_lines(170)
    with watching(topic.address, *COLUMNS, *LATEST) as watch:
        time.sleep(2)
        topic.send(lines[:100])
        watch.until(rows=100)
        broker.admin.create_partitions([NewPartitions(topic.name, 2)])[topic.name].result(60)
        topic.producer = topic.new_producer()
        topic.send(lines[100:], (1,))
        assert watch.until(rows=170)["scores"] == scores_of(lines)


@pytest.mark.parametrize("rows", [30, 300], ids=["shorter", "longer"])
def test_a_topic_that_was_made_again_is_read_from_its_start(broker, state, rows):
    topic, lines = Topic(broker), json_lines(100 + rows)
    topic.send(lines[:100])
    with watching(topic.address, *COLUMNS, "--state", state) as watch:
        watch.until(rows=100)
        broker.admin.delete_topics([topic.name])[topic.name].result(60)
        eventually(lambda: "source_down" in watch.warnings())
        Topic(broker, name=topic.name).send(lines[100:])
        assert watch.until(rows=100 + rows)["scores"] == scores_of(lines)
        assert "made again" in watch.warnings()["rows_lost"]


def test_a_topic_that_was_made_again_between_two_runs_loses_no_row(broker, state):
    """The saved offset is valid in the new topic, so only the messages' checksums show this."""
    topic, lines = Topic(broker), json_lines(400)
    topic.send(lines[:100])
    with watching(topic.address, *COLUMNS, "--state", state) as watch:
        watch.until(rows=100)
        watch.stop()
    broker.admin.delete_topics([topic.name])[topic.name].result(60)
    eventually(lambda: topic.name not in broker.admin.list_topics(timeout=10).topics)
    Topic(broker, name=topic.name).send(lines[100:])
    with watching(topic.address, *COLUMNS, "--state", state) as watch:
        assert watch.until(rows=400)["scores"] == scores_of(lines)


def test_tombstones_schema_prefixes_vectors_and_avro(broker):
    topic, vectors = Topic(broker), np.random.default_rng(0).normal(size=(40, 16))
    lines = [json.dumps({"y": n % 3, "c": n % 2, "e": x}) for n, x in enumerate(vectors.tolist())]
    prefix = b"\0\0\0\x0a\x7b"
    topic.send([None, *(prefix + x.encode() for x in lines), prefix + b"\2\4\x99\xf3", None])
    with watching(topic.address, *COLUMNS, "--features", "e") as watch:
        snapshot = watch.until(rows=40, skipped=1)
    assert snapshot["scores"].pop("feature_ami") == pytest.approx(0, abs=0.05)
    assert snapshot["scores"] == scores_of(lines)
    assert "offset 41: it looks like Avro" in snapshot["problems"][0]


def test_a_login_with_sasl_over_tls(broker, tmp_path):
    (topic := Topic(broker)).send(json_lines(50))

    def arguments(password, authority):
        (config := tmp_path / "client.properties").write_text(
            f"security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username={USER}\n"
            f"sasl.password={password}\n{authority}"
        )
        return f"kafka://{broker.secure}/{topic.name}", *COLUMNS, "--kafka-config", config

    trusted = f"ssl.ca.location={broker.folder}/ca.pem"
    with watching(*arguments(PASSWORD, trusted)) as watch:
        assert watch.until(rows=50)["warnings"] == []
    message = refusal("watch", *arguments("mistaken", trusted), "--port", 0)
    assert ("credentials" in message, "mistaken" in message) == (True, False)
    assert "certificate" in refusal("watch", *arguments(PASSWORD, ""), "--port", 0)


def test_spark_counts_the_topic_and_posts_to_serve(broker, need, tmp_path):
    need("java", package="pyspark")
    example = runpy.run_path(str(ROOT / "examples" / "spark_to_serve.py"))
    (config := tmp_path / "monitors.toml").write_text(example["CONFIGURATION"])
    topic, random = Topic(broker, 2), np.random.default_rng(0)
    true, noise = random.integers(5, size=(2, 60_000))
    pred = np.where(random.random(60_000) < np.repeat([0.1, 0.1, 0.6], 20_000), noise, true)
    rows = list(zip(true.tolist(), pred.tolist(), strict=True))
    session = local_session("local[2]", tmp_path, jars=JARS / "spark")

    def count(part, server):
        topic.send([json.dumps({"label": y, "cluster": c}) for y, c in part], (0, 1))
        url = f"{server.url}api/rows"
        query = example["start"](session, broker.plain, topic.name, url, tmp_path / "spark", 10_000)
        query.processAllAvailable()
        query.stop()

    try:
        for start, end in ((0, 40_000), (40_000, 60_000)):
            with watching(config, command="serve") as server:
                server.url += "streams/shop/"
                count(rows[start:end], server)
                lines = [json.dumps({"y": y, "c": c}) for y, c in rows[:end]]
                snapshot = server.until(total=end)
                assert snapshot["scores"] == scores_of(lines)
                assert snapshot["verdict"]["state"] == ("attention" if start else "ok")
            # As if Spark had died between posting its last batch and noting that.
            last = max((tmp_path / "spark" / "commits").glob("[0-9]*"))
            for each in last.parent.glob(f"*{last.name}*"):
                each.unlink()
    finally:
        session.stop()
    assert snapshot["verdict"]["concerns"][0]["kind"] == "quality_fell"
