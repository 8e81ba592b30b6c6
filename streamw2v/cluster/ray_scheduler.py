"""Workers as actors on the user's Ray cluster. This never starts a cluster of its own."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.metadata import version
from logging.handlers import QueueHandler
from types import SimpleNamespace
from typing import Any

from streamw2v.cluster.scheduler import WorkerLostError
from streamw2v.cluster.worker import ClusterWorker
from streamw2v.errors import Streamw2vError, UsageError

ANSWER_SECONDS = 5  # for the head to take a connection
PLACING_SECONDS = 3.0  # between looks at whether a worker that waits for CPUs can still get them
SLOW_PLACING = 10  # such looks, after which the user is told
CALLS_AT_ONCE = 4
# Ray would otherwise go on for minutes with an address that is not a head's.
IMPATIENCE = {"RAY_NUM_REDIS_GET_RETRIES": "1", "RAY_py_gcs_connect_timeout_s": "5"}

log = logging.getLogger(__name__)


def head_address(given: str) -> str:
    """HOST:PORT or `auto`. Ray starts a cluster for `local`, even if that is in $RAY_ADDRESS."""
    address = os.environ.get("RAY_ADDRESS") or given if given == "auto" else given
    found = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", address)
    if address != "auto" and not (found and 0 < int(found[1]) < 65536):
        name = "--ray" if address == given else "With --ray auto, $RAY_ADDRESS"
        raise UsageError(
            f"{name} must be the HOST:PORT of a running cluster's head, as `ray start` prints it; "
            "streamw2v starts no cluster, and does not use Ray Client (ray://)."
        )
    return address


@contextmanager
def joined(address: str) -> Iterator["RayScheduler"]:
    """Ray ends the workers when this process does, however that happens."""
    address = head_address(address)
    if address != "auto":
        _knock(address)
    for name, value in IMPATIENCE.items():
        os.environ.setdefault(name, value)
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # or a call after the end would start a cluster
    try:
        import ray
    except ImportError:
        raise UsageError("--ray needs Ray; run `pip install ray` on every node.") from None
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise Streamw2vError(
            f"Cannot join the Ray cluster at {address} ({_gist(error)}); run this on one of its "
            "nodes, with the same versions of Ray and Python."
        ) from None
    finally:
        for number, handler in handlers.items():  # Ray's would exit with no last save
            signal.signal(number, handler)
    try:
        yield RayScheduler()
    finally:
        ray.shutdown()


class RayScheduler:
    def threads_for(self, workers: int) -> int:
        most = int(max(_cpus(), default=1))
        return next((n for n in range(most, 1, -1) if _places(n) >= workers), 1)

    def new_worker(self, workers: int, threads: int) -> "RayHandle":
        return RayHandle(workers, threads)

    def share(self, value: Any) -> Any:
        import ray

        return ray.put(value)


class RayHandle:
    """A worker reserves its CPUs, unless the cluster has too few: its input must still be read."""

    def __init__(self, workers: int, threads: int) -> None:
        self._workers, self._threads = workers, threads
        self._lock = threading.Lock()
        self._is_killed = False
        self._placed: Future[None] = Future()
        self._create()
        threading.Thread(target=self._place, daemon=True).start()

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        answer: Future[Any] = Future()

        def relay(done: Future[Any]) -> None:
            if error := done.exception():
                answer.set_exception(_translated(error))
            else:
                answer.set_result(done.result())

        def send(placed: Future[None]) -> None:
            if placed.exception():
                relay(placed)
            else:
                getattr(self._actor, method).remote(*arguments).future().add_done_callback(relay)

        self._placed.add_done_callback(send)
        return answer

    def kill(self) -> None:
        import ray

        with self._lock:
            self._is_killed = True
            ray.kill(self._actor)

    def _cpus_to_reserve(self) -> int:
        return self._threads if _places(self._threads) >= self._workers else 0

    def _create(self) -> None:
        import ray

        self._reserved = self._cpus_to_reserve()
        if not self._reserved:
            log.warning(
                "The cluster lacks %d CPUs for each of %d workers, so they share what it has.",
                self._threads, self._workers,
            )  # fmt: skip
        actor: Any = ray.remote(TrainingWorker)
        self._actor = actor.options(
            num_cpus=self._reserved, max_concurrency=CALLS_AT_ONCE, scheduling_strategy="SPREAD"
        ).remote()

    def _place(self) -> None:
        """Until the actor runs. It asks anew if a node that it was counting on has died."""
        import ray

        try:
            looks, hello = 0, self._actor.version.remote()
            while not ray.wait([hello], timeout=PLACING_SECONDS)[0]:
                with self._lock:
                    if self._is_killed:
                        return
                    if self._reserved and not self._cpus_to_reserve():
                        ray.kill(self._actor)
                        self._create()
                        hello = self._actor.version.remote()
                if (looks := looks + 1) == SLOW_PLACING:
                    log.warning("A worker is waiting for %d free CPUs.", self._threads)
            if (theirs := ray.get(hello)) != version("streamw2v"):
                raise Streamw2vError(
                    f"A node has streamw2v {theirs}; install {version('streamw2v')} on all."
                )
        except Exception as error:
            self._placed.set_exception(error)
        else:
            self._placed.set_result(None)


class TrainingWorker(ClusterWorker):
    """Its messages go to the driver's log."""

    def __init__(self) -> None:
        super().__init__()
        own_log = logging.getLogger("streamw2v")
        own_log.addHandler(QueueHandler(SimpleNamespace(put_nowait=self.messages.append)))
        own_log.setLevel(logging.INFO)
        own_log.propagate = False

    def version(self) -> str:
        return version("streamw2v")


def _knock(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), ANSWER_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise Streamw2vError(
            f"No Ray cluster answers at {address} ({getattr(error, 'strerror', None) or error}); "
            "start one with `ray start --head`, or check --ray."
        ) from None


def _cpus() -> list[float]:
    import ray

    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return [node["Resources"].get("CPU", 0) for node in nodes if node["Alive"]]


def _places(threads: int) -> int:
    return sum(int(cpus // threads) for cpus in _cpus())


def _translated(error: BaseException) -> BaseException:
    from ray import exceptions

    if isinstance(error, exceptions.RayTaskError):
        return error.cause if isinstance(error.cause, Streamw2vError) else error
    if isinstance(error, exceptions.RayActorError) and error.actor_init_failed:
        return Streamw2vError(
            f"A worker cannot start ({_gist(error)}); install streamw2v and Ray on every node."
        )
    if isinstance(error, exceptions.RayError):
        return WorkerLostError(type(error).__name__)
    return error


def _gist(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1 if "Traceback" in str(error) else 0].rstrip(".:")
