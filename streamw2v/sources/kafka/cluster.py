"""Connections to Kafka, and questions about topics and offsets, each with a time limit."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.net.compat import KafkaNetClient

from streamw2v.errors import Streamw2vError

EARLIEST, LATEST = -2, -1  # what the protocol takes in place of a time
PATIENCE = 6.0  # seconds for a connection or a question
MOST_MISSES = 5  # questions in a row that fail before the bootstrap address is tried again
TRANSIENT = (errors.RetriableError, errors.UnknownBrokerIdError)  # the second: no leader just now


class Topic(NamedTuple):
    id: str | None  # brokers before 2.8 have none
    partitions: frozenset[TopicPartition]


@dataclass(frozen=True)
class Survey:
    topics: Mapping[str, Topic]  # those that exist
    asked_at: float


class FirstFailure(logging.Handler):
    """kafka-python says why it cannot connect only in its log, and then raises a timeout."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        failures = [argument for argument in record.args or () if isinstance(argument, Exception)]
        if failures and (not self.cause or "Sasl" in str(failures[0])):
            self.cause = str(failures[0])


class Cluster:
    def __init__(self, address: str, settings: Mapping[str, Any]) -> None:
        self.address = address
        self.patience = PATIENCE
        self._settings = dict(
            settings,
            bootstrap_servers=address,
            bootstrap_timeout_ms=int(PATIENCE * 1000),
            reconnect_backoff_max_ms=1000,
        )
        self._admin: Any = None
        self._misses = 0
        self._lock = threading.Lock()
        self._failure = FirstFailure()
        logging.getLogger("kafka.net").addHandler(self._failure)
        if "sasl_mechanism" in settings:  # kafka-python's debug log holds the password
            client_log = logging.getLogger("kafka")
            client_log.setLevel(max(logging.INFO, client_log.getEffectiveLevel()))

    def consumer(self, topics: Sequence[str] = (), **options: Any) -> tuple[Any, Any]:
        """A consumer that does nothing unasked, and its own view of the cluster."""
        return self._connect(
            KafkaConsumer,
            topics,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            metrics_enabled=False,
            **options,
        )

    def survey(self, names: Sequence[str]) -> Survey:
        asked_at, topics = time.monotonic(), {}
        for topic in self._ask("describe_topics", list(names)):
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if error is errors.NoError:
                numbers = (partition["partition_index"] for partition in topic["partitions"])
                partitions = frozenset(TopicPartition(name, number) for number in numbers)
                topics[name] = Topic(topic_id(topic.get("topic_id")), partitions)
            elif error not in (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError):
                raise error(name)
        return Survey(topics, asked_at)

    def offsets(self, partitions: Iterable[TopicPartition], when: int) -> dict[TopicPartition, int]:
        """The first offset at EARLIEST, LATEST or a time in milliseconds; -1 if none is so late."""
        wanted = dict.fromkeys(partitions, when)
        found = self._ask("list_partition_offsets", wanted, "read_committed")
        return {partition: answer.offset for partition, answer in found.items()}

    def explain(self, error: Exception) -> Streamw2vError:
        cause = (isinstance(error, TRANSIENT) and self._failure.cause) or str(error)
        if isinstance(error, errors.AuthorizationError):
            problem = f"denies access ({error}); give this user Describe and Read on the topics"
        elif isinstance(error, errors.CorruptRecordError):
            problem = f"sent a damaged batch ({error}); try again, or repair the broker's log"
        elif "SaslAuthenticationFailed" in cause:
            problem = "refused the user name or password; check sasl.username and sasl.password"
        elif "SaslMechanism" in cause:
            problem = "does not offer this SASL mechanism; check sasl.mechanism"
        elif "socket disconnected" in cause and "sasl_mechanism" in self._settings:
            # The broker hangs up after a refusal, and kafka-python may not read it first.
            problem = (
                "hung up during the login; check sasl.username, sasl.password, sasl.mechanism "
                "and security.protocol"
            )
        elif "CERTIFICATE_VERIFY_FAILED" in cause:
            problem = f"has a certificate that is not trusted ({cause}); check ssl.ca.location"
        else:
            problem = (
                f"cannot be read ({cause}); check the address, the addresses that the brokers "
                "advertise, and whether they need TLS or SASL (--kafka-config)"
            )
        return Streamw2vError(f"Kafka at {self.address} {problem}.")

    def close(self) -> None:
        logging.getLogger("kafka.net").removeHandler(self._failure)
        admin, self._admin = self._admin, None
        if admin:
            admin.close()

    def _ask(self, method: str, *arguments: Any) -> Any:
        with self._lock:
            timeout = int(PATIENCE * 1000)
            admin = self._admin or self._connect(KafkaAdminClient, request_timeout_ms=timeout)[0]
            self._admin = admin
            try:
                with _cut_off(admin.close):
                    answer = getattr(admin, method)(*arguments)
            except errors.KafkaError as error:
                self._misses += not isinstance(error, errors.BrokerResponseError)
                if self._misses >= MOST_MISSES or isinstance(error, errors.KafkaTimeoutError):
                    self._admin = None  # the brokers may come back at other addresses
                    admin.close()
                raise
        self._failure.cause, self._misses = "", 0
        return answer

    def _connect(self, kind: Any, topics: Sequence[str] = (), **options: Any) -> tuple[Any, Any]:
        made = []

        def network(**config: Any) -> Any:
            made.append(KafkaNetClient(**config))
            # The consumer takes this option too, but does not pass it on.
            made[0].cluster.config["allow_auto_create_topics"] = False
            if topics:  # the first answer then covers them, which saves two waits of 0.1 s
                made[0].cluster.set_topics(topics)
            return made[0]

        def hang_up() -> None:
            for client in made:
                client.close()

        settings = {name: v for name, v in self._settings.items() if name in kind.DEFAULT_CONFIG}
        try:
            with _cut_off(hang_up):
                return kind(kafka_client=network, **settings, **options), made[0].cluster
        except BaseException:
            hang_up()  # a constructor that fails leaves its thread running
            raise


@contextmanager
def _cut_off(hang_up: Callable[[], None]) -> Iterator[None]:
    """kafka-python's own time limits do not cover a TLS handshake that gets no answer."""
    limit = 1.2 * PATIENCE
    deadline, timer = time.monotonic() + limit, threading.Timer(limit, hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    except Exception as error:
        if time.monotonic() < deadline:
            raise
        raise errors.KafkaTimeoutError("no answer") from error
    finally:
        timer.cancel()


def topic_id(value: Any) -> str | None:
    return str(value) if value else None
