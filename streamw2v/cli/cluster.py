"""The options that move training to a Ray cluster."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from streamw2v.cli import count
from streamw2v.engine.inputs import Input
from streamw2v.errors import UsageError

if TYPE_CHECKING:
    from streamw2v.cluster.run import Workers


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several machines").add_argument
    add("--ray", metavar="ADDRESS", help="train on this running Ray cluster: HOST:PORT, or auto")
    add(
        "--workers", type=count, metavar="N",
        help="to divide the partitions or files among; --threads is then for each",
    )  # fmt: skip


def open_workers(args: argparse.Namespace, input: Input) -> Workers | None:
    if args.ray is None:
        if args.workers:
            raise UsageError("--workers needs --ray ADDRESS; on one machine, use --threads.")
        return None

    from streamw2v.cluster.ray_scheduler import head_address, joined
    from streamw2v.cluster.run import Job, Workers

    address = head_address(args.ray)
    if not args.workers:
        raise UsageError("--ray needs --workers N; one for each machine is usually best.")
    job = Job(input, args.workers, args.threads, args.epochs, args.total_words)
    return Workers(job, joined(address))
