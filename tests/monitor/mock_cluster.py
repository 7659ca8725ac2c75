"""librdkafka's mock cluster in a process of its own, so that a test can freeze it."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import confluent_kafka

QUIET = {"enable.metrics.push": False, "log_level": 0}
_PROGRAM = f"""
import sys, confluent_kafka
producer = confluent_kafka.Producer({{"test.mock.num.brokers": 1, **{QUIET}}})
broker = next(iter(producer.list_topics(timeout=30).brokers.values()))
print(f"{{broker.host}}:{{broker.port}}", flush=True)
sys.stdin.read()
"""


class Cluster:
    def __init__(self, process):
        self._process, brokers = process, process.stdout.readline().strip()
        self.address = f"kafka://{brokers}/predictions"
        self._producer = confluent_kafka.Producer({"bootstrap.servers": brokers, **QUIET})

    def send(self, lines, partition=0):
        for line in lines:
            self._producer.produce("predictions", line, partition=partition)
        assert self._producer.flush(30) == 0

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        yield
        self._process.send_signal(signal.SIGCONT)


@contextmanager
def mock_cluster():
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", _PROGRAM], text=True, **pipes) as process:
        try:
            yield Cluster(process)
        finally:
            process.kill()
