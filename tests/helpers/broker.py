"""A real Kafka broker: one KRaft node on this machine, from the jars that `make kafka` fetches."""

import socket
import subprocess
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import confluent_kafka
import trustme
from confluent_kafka.admin import AdminClient, NewTopic

from tests.helpers.watching import eventually

JARS = Path(__file__).parents[2] / "build" / "kafka"
USER, PASSWORD = "reader", "s3cr3t"
_SETTINGS = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs={folder}/logs
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=4000000
log.retention.check.interval.ms=300
log.initial.task.delay.ms=0
ssl.keystore.type=PEM
ssl.keystore.location={folder}/server.pem
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
"""


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def _write_certificates(folder):
    from cryptography.hazmat.primitives import serialization as keys

    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    key = keys.load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())
    (folder / "server.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())


class Broker:
    def __init__(self, java, folder):
        self.folder, self._properties = folder, folder / "server.properties"
        ports = dict(zip(("plain", "secure", "controller"), _free_ports(3), strict=True))
        self.plain, self.secure = (f"127.0.0.1:{ports[name]}" for name in ("plain", "secure"))
        self.client_settings = {
            "bootstrap.servers": self.plain,
            "enable.metrics.push": False,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
        }
        self._java = [java, "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{JARS}/broker/*"]
        self._properties.write_text(
            _SETTINGS.format(folder=folder, user=USER, password=PASSWORD, **ports)
        )
        _write_certificates(folder)
        storage = "kafka.tools.StorageTool", "format", "-t", "incrementalinfotests0A", "-c"
        subprocess.run([*self._java, *storage, self._properties], check=True, capture_output=True)
        self.admin = AdminClient(self.client_settings)

    def start(self):
        with (self.folder / "output.log").open("a") as log:
            command = [*self._java, "kafka.Kafka", self._properties]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

        def is_up():
            assert self.process.poll() is None, (self.folder / "output.log").read_text()
            with suppress(confluent_kafka.KafkaException):
                return self.admin.list_topics(timeout=1).brokers

        eventually(is_up, seconds=120)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Topic:
    def __init__(self, broker, partitions=1, name=None, **config):
        self.broker, self.name = broker, name or uuid.uuid4().hex
        self.address = f"kafka://{broker.plain}/{self.name}"
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        (created,) = broker.admin.create_topics(
            [NewTopic(self.name, partitions, 1, config=config)]
        ).values()
        created.result(60)
        self.producer = self.new_producer()

    def new_producer(self, **settings):
        own = {key.replace("_", "."): value for key, value in settings.items()}
        return confluent_kafka.Producer(
            {**self.broker.client_settings, "enable.idempotence": True, **own}
        )

    def send(self, lines, partitions=(0,), key=lambda number: None):
        failures = []
        for number, line in enumerate(lines):
            self.producer.produce(
                self.name,
                line,
                key(number),
                partition=partitions[number % len(partitions)],
                on_delivery=lambda error, _: failures.extend(filter(None, [error])),
            )
        assert (self.producer.flush(90), failures) == (0, [])

    def offsets(self):
        """Those of the messages that the first partition has now."""
        settings = {"group.id": "tests", "enable.partition.eof": True, "enable.auto.commit": False}
        consumer, found = confluent_kafka.Consumer(self.broker.client_settings | settings), []
        consumer.assign(
            [confluent_kafka.TopicPartition(self.name, 0, confluent_kafka.OFFSET_BEGINNING)]
        )
        while not (message := consumer.poll(30)).error():
            found.append(message.offset())
        consumer.close()
        return found
