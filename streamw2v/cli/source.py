"""The options that say where input comes from, and how it divides into records."""

import argparse
from dataclasses import fields

from streamw2v.engine.inputs import Input
from streamw2v.sources.base import FORMATS


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add(
        "files", nargs="*", metavar="PATH",
        help="files, plain or compressed, and directories; none, or -, reads stdin",
    )  # fmt: skip
    add("--follow", action="store_true", help="keep reading the paths as they grow and rotate")
    add("--format", choices=FORMATS, help="of the records (default: text)")
    add(
        "--field", action="append", metavar="NAME",
        help="a column, or a key such as a.b, that holds text; repeat it for several",
    )  # fmt: skip
    add(
        "--no-header", action="store_true",
        help="the table has none: --field takes a number, or else each cell is a token",
    )  # fmt: skip
    add("--encoding", default="utf-8", metavar="NAME", help="of the input (default: utf-8)")


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    add = parser.add_argument_group("Kafka").add_argument
    add("--kafka", metavar="HOST:PORT", help="read from these brokers, separated by commas")
    add("--topic", action="append", help="a topic to read; repeat it, or use commas, for several")
    add("--group", help="also commit offsets to this consumer group, for lag tools")
    add(
        "--from", dest="start_at", metavar="WHEN",
        help="where a topic new to the model starts: earliest (default), latest or an ISO time",
    )  # fmt: skip
    add("--until-end", action="store_true", help="stop at the end offsets seen at the start")
    add("--kafka-config", metavar="FILE", help="client properties, for TLS and SASL")


def given_input(args: argparse.Namespace) -> Input:
    names = [option.name for option in fields(Input)]
    return Input(**{name: v for name in names if (v := getattr(args, name, None)) is not None})
