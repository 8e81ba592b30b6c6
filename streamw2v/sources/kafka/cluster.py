"""Finds a broker that answers, and asks it which brokers, topics and leaders there are."""

import queue
import random
import re
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.metadata import MetadataRequest

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.sources.kafka.connection import HUNG_UP, Address, Connection

DEFAULT_PORT = 9092
HEAD_START = 0.25  # seconds that an address has before the next is tried beside it
KNOWN_BROKERS_TRIED = 3  # besides the bootstrap addresses
RELIABLE_EPOCHS = 9  # in older versions of the answer they may be stale during a reassignment
ABSENT = (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError)


class Leadership(NamedTuple):
    leader: int  # a broker's id, or -1 for none
    epoch: int  # rises at each election; -1 where the brokers do not say
    replicas: Sequence[int]


class Topic(NamedTuple):
    id: str | None  # brokers before 2.8 have none
    partitions: Mapping[int, Leadership]


class Metadata(NamedTuple):
    cluster_id: str | None
    brokers: Mapping[int, Address]  # those that are alive
    topics: Mapping[str, Topic]  # those that exist


def bootstrap_addresses(text: str) -> list[Address]:
    addresses = []
    for broker in text.split(","):
        found = re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?", broker.strip())
        if not found or int(found[2] or 0) > 65535:  # not echoed: a URL may hold a password
            raise UsageError("--kafka takes HOST:PORT, or several with commas between them.")
        addresses.append(Address(found[1].strip("[]"), int(found[2] or DEFAULT_PORT)))
    return addresses


class Cluster:
    """Threads may share one, each with connections of its own."""

    def __init__(self, address: str, topics: Sequence[str], settings: Mapping[str, Any]) -> None:
        self._bootstrap = bootstrap_addresses(address)
        self.address = "".join(address.split())
        self.topics, self.settings = topics, settings
        self._known = Metadata(None, {}, {})

    def connect(self) -> tuple[Connection, Metadata]:
        """The first broker to answer. Attempts overlap, so a silent address holds up no other."""
        outcomes: queue.SimpleQueue[tuple[Connection, Metadata] | Exception] = queue.SimpleQueue()
        attempts: list[Connection] = []
        failures: list[Exception] = []
        candidates = self._candidates()
        try:
            while True:
                if connection := next(candidates, None):
                    attempts.append(connection)
                    work = (connection, outcomes)
                    threading.Thread(target=self._attempt, args=work, daemon=True).start()
                elif len(failures) == len(attempts):
                    raise max(failures, key=_how_telling)
                with suppress(queue.Empty):
                    outcome = outcomes.get(timeout=HEAD_START)
                    if not isinstance(outcome, Exception):
                        attempts.remove(outcome[0])
                        return outcome
                    failures.append(outcome)
        finally:
            for connection in attempts:
                connection.close()

    def metadata(self, connection: Connection) -> Metadata:
        wanted = [MetadataRequest.MetadataRequestTopic(name=name) for name in self.topics]
        answer = connection.ask(MetadataRequest(topics=wanted, allow_auto_topic_creation=False))
        if (
            connection.address not in self._bootstrap
            and answer.cluster_id != self._known.cluster_id
        ):
            raise errors.KafkaConnectionError(f"{connection} now belongs to another cluster")
        if not answer.brokers:
            raise errors.MetadataEmptyBrokerList()
        topics = {}
        for topic in answer.topics:
            if (error := errors.for_code(topic.error_code)) is errors.NoError:
                topics[topic.name] = _topic(topic, answer.version >= RELIABLE_EPOCHS)
            elif error not in ABSENT:
                raise error(topic.name)
        brokers = {broker.node_id: Address(broker.host, broker.port) for broker in answer.brokers}
        metadata = self._known = Metadata(answer.cluster_id, brokers, topics)
        return metadata

    def explain(self, error: Exception) -> Streamw2vError:
        if isinstance(error, errors.AuthorizationError):
            problem = f"denies access ({error}); give this user Describe and Read on the topics"
        elif isinstance(error, errors.CorruptRecordError):
            problem = f"has a damaged batch ({error}); try again, or repair the broker's log"
        elif isinstance(error, errors.SaslAuthenticationFailedError):
            problem = "refused the user name or password; check sasl.username and sasl.password"
        elif isinstance(error, errors.UnsupportedSaslMechanismError):
            problem = "does not offer this SASL mechanism; check sasl.mechanism"
        elif HUNG_UP in str(error) and "sasl_mechanism" in self.settings:
            problem = (
                "hung up during the login; check sasl.username, sasl.password, sasl.mechanism "
                "and security.protocol"
            )
        elif "CERTIFICATE_VERIFY_FAILED" in str(error):
            problem = f"has a certificate that is not trusted ({error}); check ssl.ca.location"
        else:
            problem = (
                f"cannot be read ({error}); check the address, the addresses that the brokers "
                "advertise, and whether they need TLS or SASL (--kafka-config)"
            )
        return Streamw2vError(f"Kafka at {self.address} {problem}.")

    def _candidates(self) -> Iterator[Connection]:
        """In random order, so that a broker with stale metadata is not asked every time."""
        known = list(self._known.brokers.values())
        addresses = [*{*self._bootstrap, *random.sample(known, len(known))[:KNOWN_BROKERS_TRIED]}]
        for address in random.sample(addresses, len(addresses)):
            try:
                found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
            except (OSError, UnicodeError):  # the attempt fails in the same way, and says why
                yield Connection(address, self.settings)
            else:
                yield from (Connection(address, self.settings, str(ip)) for *_, (ip, *_) in found)

    def _attempt(self, connection: Connection, outcomes: queue.SimpleQueue[Any]) -> None:
        try:
            outcomes.put((connection, self.metadata(connection)))
        except Exception as error:
            outcomes.put(error)


def _topic(answer: Any, has_epochs: bool) -> Topic:
    partitions = {
        p.partition_index: Leadership(
            p.leader_id, p.leader_epoch if has_epochs else -1, p.replica_nodes
        )
        for p in answer.partitions
    }
    return Topic(str(answer.topic_id) if answer.topic_id else None, partitions)


def _how_telling(error: Exception) -> tuple[bool, bool]:
    """A refusal by one broker says more about the cause than the silence of another."""
    return not isinstance(error, errors.RetriableError), "CERTIFICATE" in str(error)
