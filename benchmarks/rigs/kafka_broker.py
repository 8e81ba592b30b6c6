"""A real Apache Kafka broker on loopback. `make kafka` runs one."""

import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kafka import KafkaAdminClient, KafkaProducer, errors

POM = Path(__file__).with_name("kafka-pom.xml")
USER, PASSWORD = "trainer", "correct-horse-battery"
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"


def missing_tools():
    return [tool for tool in ("java", "keytool", "mvn") if not shutil.which(tool)]


def jars():
    """The server's folder of jars, which Maven fills the first time."""
    name = "kafka-" + hashlib.sha256(POM.read_bytes()).hexdigest()[:8]
    folder = POM.parents[2] / ".cache" / name
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        _run("mvn", "-q", "-B", "-f", POM, goal, f"-DoutputDirectory={partial}")
        partial.rename(folder)
    return folder


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


class Broker:
    """One KRaft node. With `secure`, it also listens with SASL_SSL at `secure_address`."""

    def __init__(self, folder, port=None, secure=False):
        self.folder = Path(folder)
        plain, controller, tls = free_ports(3)
        self.port = port or plain
        self.address, self.secure_address = f"127.0.0.1:{self.port}", f"127.0.0.1:{tls}"
        self.certificate = self.folder / "broker.pem"
        self.process = None
        listeners = f"PLAINTEXT://{self.address}"
        listeners += f",SASL_SSL://{self.secure_address}" if secure else ""
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
            ),
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "broker.heartbeat.interval.ms": 500,  # so that a restart is quick
            "broker.session.timeout.ms": 3000,
        } | (self._secure_settings() if secure else {})
        self._config = self.folder / "server.properties"
        self._config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        scram = ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"] * secure
        cluster = ["-t", "c3RyZWFtdzJ2LXRlc3RzIQ", "-c", self._config]
        _run(*self._java("kafka.tools.StorageTool"), "format", *cluster, *scram)

    def start(self):
        with (self.folder / "server.log").open("ab") as log:
            command = [*self._java("kafka.Kafka"), self._config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", self.port), 1).close()
                self.admin().close()
                return
            except (OSError, errors.KafkaError):
                time.sleep(0.1)
        self.kill()
        raise RuntimeError("Kafka did not start:\n" + (self.folder / "server.log").read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def producer(self, **options):
        defaults = {"enable_idempotence": "transactional_id" in options, "batch_size": 1 << 16}
        return KafkaProducer(bootstrap_servers=self.address, **defaults | options)

    def create(self, topic, partitions=1):
        with self.admin() as admin:
            admin.create_topics({topic: {"num_partitions": partitions, "replication_factor": 1}})
            admin.wait_for_topics([topic])

    def send(self, topic, values, partitions=(0,), **options):
        """Deals the values out to the partitions in turn."""
        producer = self.producer(**options)
        sent = [
            producer.send(
                topic,
                value.encode() if isinstance(value, str) else value,
                key=b"gone" if value is None else None,
                partition=partitions[number % len(partitions)],
            )
            for number, value in enumerate(values)
        ]
        producer.flush()
        producer.close()
        assert all(future.succeeded() for future in sent)

    def _java(self, main_class):
        quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return ["java", *quick_start, quiet, "-cp", f"{jars()}/*", main_class]

    def _secure_settings(self):
        keystore = self.folder / "broker.p12"
        store = ["-keystore", keystore, "-storepass", PASSWORD, "-alias", "broker"]
        subject = [
            "-dname",
            "CN=test broker",
            "-ext",
            "SAN=ip:127.0.0.1",
            "-ext",
            "BC:critical=ca:true",
            "-ext",
            "KU=digitalSignature,keyCertSign",
        ]
        _run("keytool", "-genkeypair", "-keyalg", "EC", *store, *subject)
        _run("keytool", "-exportcert", "-rfc", "-file", self.certificate, *store)
        return {
            "ssl.keystore.location": keystore,
            "ssl.keystore.password": PASSWORD,
            "ssl.keystore.type": "PKCS12",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{PLAIN_LOGIN} user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": SCRAM_LOGIN,
        }


def main(port):
    if missing := missing_tools():
        sys.exit(f"Kafka needs Java 17 and Maven; {' and '.join(missing)} cannot be found.")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        sys.exit(f"Cannot listen on port {port} ({error.strerror}); choose another.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="streamw2v-kafka-") as folder:
        broker = Broker(folder, port)
        try:
            broker.start()
            print(f"Kafka is ready on {broker.address}. Ctrl-C stops it and deletes its topics.")
            sys.stdout.flush()
            broker.process.wait()
            sys.exit("Kafka stopped:\n" + (broker.folder / "server.log").read_text())
        except KeyboardInterrupt:
            broker.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 9092)
