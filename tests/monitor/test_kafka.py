"""Retention, outages, new topics and odd messages, against librdkafka's mock cluster."""

import json
import socket
import ssl
import threading
import time
from contextlib import suppress

import pytest
import trustme

from incremental_info._reading.blocks import Request
from incremental_info._reading.guessing.times import TimeFormat
from incremental_info._sources.kafka import TopicReader
from incremental_info._sources.kafka_client import Client
from tests.cli.running import refusal
from tests.monitor.mock_cluster import mock_cluster
from tests.monitor.watching import COLUMNS, eventually, fetch, json_lines, scores_of, watching

LATEST = "--kafka-option", "auto.offset.reset=latest"


@pytest.fixture
def cluster():
    with mock_cluster() as cluster:
        yield cluster


@pytest.mark.parametrize("options", [(), LATEST])
def test_retention_passes_the_saved_offset(cluster, state, options):
    """The mock keeps about 5 MB of a partition."""
    arguments = cluster.address, *COLUMNS, "--state", state, *options
    cluster.send([None])
    with watching(*arguments) as watch:
        eventually(state.exists)
        cluster.send(json_lines(100))
        watch.until(rows=100)
        watch.stop()
    cluster.send([json.dumps({"y": 1, "c": 1, "pad": "x" * 1000})] * 9900)
    for _ in range(2):
        with watching(*arguments) as watch:
            snapshot = eventually(watch.snapshot, lambda x: x["rows"] + x["lost"] == 10_000)
            assert 1000 < snapshot["lost"] < 9000
            assert f"{snapshot['lost']:,} unread rows" in watch.warnings()["rows_lost"]
            watch.stop()


@pytest.mark.parametrize("options", [(), ("--time", "t")], ids=["arrival time", "event time"])
def test_an_outage_is_not_an_idle_stream(cluster, options):
    def halves(key):
        return [json.dumps({"id": n, key: n % 3, "t": time.time()}) for n in range(100)]

    arguments = cluster.address, *COLUMNS, "--id", "id", "--join-timeout", "5s", *options
    with watching(*arguments) as watch:
        cluster.send(halves("c"))
        watch.until(pending=100)
        labels = halves("y")
        with cluster.frozen():
            eventually(lambda: "source_down" in watch.warnings())
            assert fetch(watch.url + "readyz")[0] == 503
            time.sleep(4)
        eventually(lambda: not watch.warnings())
        time.sleep(0.7)
        cluster.send(labels)
        assert watch.until(received=200)["rows"] == 100


@pytest.mark.parametrize("rows", [30, 300], ids=["shorter", "longer"])
def test_a_topic_that_was_made_again_is_read_from_its_start(cluster, state, rows):
    lines = json_lines(100 + rows)
    cluster.send(lines[:100])
    with watching(cluster.address, *COLUMNS, "--state", state) as watch:
        watch.until(rows=100)
        watch.stop()
    with mock_cluster() as other:
        other.send(lines[100:])
        with watching(other.address, *COLUMNS, "--state", state) as watch:
            assert watch.until(rows=100 + rows)["scores"] == scores_of(lines)
            assert "made again" in watch.warnings()["rows_lost"]


def test_a_partition_that_appears_later_is_read_from_its_start(cluster, monkeypatch):
    """The mock cannot add partitions, so one is hidden until its rows are there."""
    hidden, topic_info = {3}, Client._topic_info

    def without_hidden(client):
        topic = topic_info(client)
        topic.partitions = {n: each for n, each in topic.partitions.items() if n not in hidden}
        return topic

    monkeypatch.setattr(Client, "_topic_info", without_hidden)
    cluster.send(json_lines(5))
    topic = TopicReader(
        cluster.address, {"auto.offset.reset": "latest"}, Request(["y"]), print, None, TimeFormat()
    )
    deliveries, rows, idle = topic.deliveries(None), 0, 0
    next(deliveries)
    cluster.send(json_lines(70), partition=3)
    hidden.clear()
    while idle < 3:
        delivery = next(deliveries)
        rows += delivery.block.length if delivery and delivery.block else 0
        idle += delivery is None
    assert rows == 70


def test_tombstones_are_no_rows_and_a_schema_prefix_is_passed_over(cluster):
    lines = json_lines(40)
    cluster.send([None, *(b"\0\0\0\x0a\x7b" + line.encode() for line in lines), None])
    with watching(cluster.address, *COLUMNS) as watch:
        snapshot = watch.until(rows=40)
    assert (snapshot["skipped"], snapshot["scores"]) == (0, scores_of(lines))


def test_refused_credentials_are_named(cluster):
    settings = (
        "security.protocol=SASL_PLAINTEXT sasl.mechanism=PLAIN sasl.username=a sasl.password=secret"
    )
    options = [word for each in settings.split() for word in ("--kafka-option", each)]
    message = refusal("watch", cluster.address, *COLUMNS, "--port", 0, *options)
    assert "credentials" in message
    assert "secret" not in message


def test_an_untrusted_certificate_is_named():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    def shake_hands(listener):
        while listener.fileno() >= 0:
            with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=shake_hands, args=[listener], daemon=True).start()
        address = f"kafka://127.0.0.1:{listener.getsockname()[1]}/predictions"
        options = "--port", 0, "--kafka-option", "security.protocol=SSL"
        assert "certificate" in refusal("watch", address, *COLUMNS, *options)
