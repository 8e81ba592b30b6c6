"""Real Apache Kafka brokers on loopback. `make kafka` runs one."""

import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kafka import KafkaAdminClient, KafkaProducer, errors

POM = Path(__file__).with_name("kafka-pom.xml")
USER, PASSWORD = "trainer", "correct-horse-battery"
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"


def missing_tools():
    return [tool for tool in ("java", "mvn", "openssl") if not shutil.which(tool)]


def jars():
    """The server's folder of jars, which Maven fills the first time."""
    name = "kafka-" + hashlib.sha256(POM.read_bytes()).hexdigest()[:8]
    folder = POM.parents[2] / ".cache" / name
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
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


def _java(main_class, heap="512m"):
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", f"-Xmx{heap}"]
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *quick_start, quiet, "-cp", f"{jars()}/*", main_class]


class Clients:
    """kafka-python's clients, for the brokers at `self.address`."""

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def producer(self, **options):
        defaults = {"enable_idempotence": "transactional_id" in options, "batch_size": 1 << 16}
        return KafkaProducer(bootstrap_servers=self.address, **defaults | options)

    def create(self, topic, partitions=1, configs=None):
        """`partitions` is their number, or for each of them the ids of its replicas."""
        if isinstance(partitions, int):
            layout = {"num_partitions": partitions, "replication_factor": 1}
        else:
            layout = {"assignments": dict(enumerate(partitions))}
        with self.admin() as admin:
            admin.create_topics({topic: layout | {"configs": configs or {}}})
            admin.wait_for_topics([topic])

    def send(self, topic, values, partitions=(0,), keys=None, **options):
        """Deals the values out to the partitions in turn, or by their `keys`, which are numbers."""
        producer = self.producer(**options)
        sent = [
            producer.send(
                topic,
                value.encode() if isinstance(value, str) else value,
                key=b"%d" % keys[number] if keys else b"gone" if value is None else None,
                partition=partitions[(keys[number] if keys else number) % len(partitions)],
            )
            for number, value in enumerate(values)
        ]
        producer.flush()
        producer.close()
        assert all(future.succeeded() for future in sent)


class Broker(Clients):
    """One KRaft node. Node 1 is also the controller, and other nodes join it at `controller`.

    With `secure`, it also listens with SASL_SSL at `secure_address`, and with SSL and client
    certificates at `mutual_address`. `certificate` is the CA that signed `key_pair`, which
    serves both sides.
    """

    def __init__(
        self, folder, port=None, secure=False, node=1, controller=None, heap="512m", **more
    ):
        self.folder, self.node, self._heap, self._more = Path(folder), node, heap, more
        self.folder.mkdir(exist_ok=True)
        plain, own_controller, tls, mutual = free_ports(4)
        self.port, self.controller = port or plain, controller or own_controller
        self.secure_address, self.mutual_address = f"127.0.0.1:{tls}", f"127.0.0.1:{mutual}"
        self.certificate, self.key_pair = self.folder / "ca.pem", self.folder / "key-pair.pem"
        self.process = None
        self._secure = self._secure_settings() if secure else {}
        scram = ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"] * secure
        cluster = ["-t", "c3RyZWFtdzJ2LXRlc3RzIQ", "-c", self._write_config()]
        _run(*_java("kafka.tools.StorageTool"), "format", *cluster, *scram)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def launch(self):
        with (self.folder / "server.log").open("ab") as log:
            command = [*_java("kafka.Kafka", self._heap), self._write_config()]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)

    def wait_until_ready(self):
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

    def start(self):
        self.launch()
        self.wait_until_ready()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _write_config(self):
        listeners = f"PLAINTEXT://{self.address}"
        if self._secure:
            listeners += f",SASL_SSL://{self.secure_address},SSL://{self.mutual_address}"
        controls = self.node == 1
        settings = {
            "process.roles": "broker" + ",controller" * controls,
            "node.id": self.node,
            "controller.quorum.voters": f"1@127.0.0.1:{self.controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": listeners + f",CONTROLLER://127.0.0.1:{self.controller}" * controls,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT"
            ),
            "inter.broker.listener.name": "PLAINTEXT",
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
        }
        settings |= self._secure | {name.replace("_", "."): v for name, v in self._more.items()}
        config = self.folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        return config

    def _secure_settings(self):
        """The CA is made the plain way, with no key usage extension, as Strimzi's is."""
        new = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec"]
        new += ["-pkeyopt", "ec_paramgen_curve:P-256"]
        ca_key = self.folder / "ca.key"
        _run(*new, "-subj", "/CN=test CA", "-keyout", ca_key, "-out", self.certificate)
        signed = ["-CA", self.certificate, "-CAkey", ca_key, "-subj", "/CN=test broker"]
        signed += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
        _run(*new, *signed, "-keyout", self.key_pair, "-out", self.key_pair)
        return {
            "ssl.keystore.location": self.key_pair,
            "ssl.keystore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "ssl.truststore.type": "PEM",
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{PLAIN_LOGIN} user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": SCRAM_LOGIN,
        }


class ThreeBrokers(Clients):
    """A cluster whose brokers are `self[1]` to `self[3]`, each in a rack of its own.

    Broker 1 is the only controller, so it must stay up. The clients start from it.
    """

    def __init__(self, folder):
        controller, *ports = free_ports(4)

        def made(node):
            return Broker(
                Path(folder, str(node)), ports[node - 1], node=node, controller=controller,
                heap="256m", broker_rack=f"rack-{node}", log_cleaner_backoff_ms=100,
                replica_selector_class="org.apache.kafka.common.replica.RackAwareReplicaSelector",
                auto_leader_rebalance_enable="false", broker_session_timeout_ms=4000,
            )  # fmt: skip

        jars()
        with ThreadPoolExecutor() as pool:
            self.brokers = list(pool.map(made, (1, 2, 3)))

    def __getitem__(self, node):
        return self.brokers[node - 1]

    @property
    def address(self):
        return self[1].address

    def start(self):
        for broker in self.brokers:
            broker.launch()
        for broker in self.brokers:
            broker.wait_until_ready()

    def kill(self):
        for broker in self.brokers:
            broker.kill()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


def main(port):
    if missing := missing_tools():
        sys.exit(
            f"Kafka needs Java 25, Maven and OpenSSL; {' and '.join(missing)} cannot be found."
        )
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
