"""What one real broker cannot show, on librdkafka's mock: several brokers, and lost messages."""

import ctypes
import json
import time
from pathlib import Path

import confluent_kafka
import pytest

from tests.helpers.needs import skip_or_fail_in_ci
from tests.helpers.watching import COLUMNS, eventually, fetch, watching

pytestmark = pytest.mark.slow
FETCH, TOPIC_AUTHORIZATION_FAILED = 1, 29
QUIET = {"enable.metrics.push": False, "log_level": 0}


class Brokers:
    """Broker n + 1 leads partition n."""

    def __init__(self, count=1):
        folder = Path(confluent_kafka.__file__).parent.with_suffix(".libs")
        if not (path := next(folder.glob("librdkafka*"), None)):
            skip_or_fail_in_ci("this build of confluent-kafka does not bring its own librdkafka")
        self._library = library = ctypes.CDLL(str(path))
        for name in ("conf_new", "new", "mock_cluster_new"):
            getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        settings = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", None, 0)
        client = ctypes.c_void_p(library.rd_kafka_new(0, settings, None, 0))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(client, count))
        self.settings = {"bootstrap.servers": self.call("cluster_bootstraps").decode(), **QUIET}
        self.address = f"kafka://{self.settings['bootstrap.servers']}/t"
        self.call("topic_create", b"t", count, 1)
        for number in range(count):
            self.call("partition_set_leader", b"t", number, number + 1)
        self.producer = confluent_kafka.Producer(self.settings)

    def call(self, name, *arguments):
        return getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)

    def send(self, numbers, partition=0):
        for n in numbers:
            row = json.dumps({"y": n % 3, "c": n % 3, "n": n})
            self.producer.produce("t", row, partition=partition, timestamp=1_700_000_000_000 + n)
        assert self.producer.flush(30) == 0


def test_a_topic_that_is_refused_is_down_until_it_can_be_read():
    (brokers := Brokers()).send(range(10))
    with watching(brokers.address, *COLUMNS) as watch:
        watch.until(rows=10)
        errors = (ctypes.c_int * 5000)(*[TOPIC_AUTHORIZATION_FAILED] * 5000)
        brokers.call(
            "push_request_errors_array", ctypes.c_int16(FETCH), ctypes.c_size_t(5000), errors
        )
        eventually(lambda: "source_down" in watch.warnings())
        assert fetch(watch.url + "readyz")[0] == 503
        brokers.call("clear_request_errors", ctypes.c_int16(FETCH))
        brokers.send(range(10, 20))
        watch.until(rows=20, warnings=[])


@pytest.mark.parametrize("at_the_start", [True, False])
def test_one_broker_down_is_one_warning_and_holds_up_no_other(at_the_start):
    brokers = Brokers(2)
    for partition in (0, 1):
        brokers.send(range(10), partition)
    if at_the_start:
        brokers.call("broker_set_down", 1)
    with watching(brokers.address, *COLUMNS) as watch:
        rows = watch.until(rows=10 if at_the_start else 20)["rows"]
        brokers.call("broker_set_down", 1)
        eventually(lambda: "partition 0" in watch.warnings().get("source_down", ""))
        for n in range(10):
            brokers.send([n], 1)
            time.sleep(0.3)
        watch.until(rows=rows + 10)
        brokers.call("broker_set_up", 1)
        watch.until(rows=30, warnings=[])
        assert len(json.loads(fetch(watch.url + "api/event-log")[1])) == 1


@pytest.mark.parametrize(("kept", "new"), [(2998, 0), (2998, 50), (1500, 2000)])
def test_a_partition_that_lost_its_last_messages_counts_no_row_again(state, kept, new):
    (before := Brokers()).send(range(3000))
    with watching(before.address, *COLUMNS, "--state", state) as watch:
        watch.until(rows=3000)
        watch.stop()
    (after := Brokers()).send([*range(kept), *range(5000, 5000 + new)])
    with watching(after.address, *COLUMNS, "--state", state) as watch:
        assert f"from offset {kept:,}" in eventually(watch.warnings)["rows_lost"]
        after.send([9000])
        assert eventually(watch.snapshot, lambda x: x["rows"] > 3000 + new)["rows"] == 3001 + new
