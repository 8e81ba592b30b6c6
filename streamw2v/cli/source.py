"""The options that say where input comes from, and how it divides into records."""

import argparse
import os
from pathlib import Path

from streamw2v.errors import UsageError
from streamw2v.settings import Settings
from streamw2v.sources.base import FORMATS, Format, Positions, Source
from streamw2v.store.layout import LOCK
from streamw2v.text.reader import TokenReader

KAFKA_ONLY = {
    "topic": "--topic",
    "group": "--group",
    "start_at": "--from",
    "until_end": "--until-end",
    "kafka_config": "--kafka-config",
}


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


def record_format(args: argparse.Namespace, whole_lines: bool = False) -> Format:
    fields = tuple(dict.fromkeys(args.field or ()))
    return Format(args.format or "text", fields, not args.no_header, whole_lines)


def open_sources(args: argparse.Namespace, epochs: int) -> list[Source]:
    """The source of new text, and then one for each later epoch."""
    paths = [Path(name) for name in args.files or ["-"]]
    is_pipe = any(
        str(p) == "-" or (p.exists() and not p.is_file() and not p.is_dir()) for p in paths
    )
    if epochs > 1 and (is_pipe or args.follow):
        raise UsageError("--epochs rereads named files; for a stream, raise --replay instead.")
    later = [open_files(args, record_format(args), remember=False) for _ in range(epochs - 1)]
    return [open_source(args), *later]


def open_source(args: argparse.Namespace) -> Source:
    format = record_format(args)
    if args.kafka is None:
        for name, flag in KAFKA_ONLY.items():
            if getattr(args, name):
                raise UsageError(f"{flag} is for Kafka; add --kafka HOST:PORT, or leave it out.")
        return open_files(args, format, remember=True)

    from streamw2v.sources.kafka.source import KafkaSource

    if args.files or args.follow:
        raise UsageError("One run reads either files or Kafka; leave out the paths or --kafka.")
    if format.is_table and format.header:
        raise UsageError("A topic has no header; add --no-header, and give --field a number.")
    return KafkaSource(
        args.kafka,
        [topic.strip() for names in args.topic or () for topic in names.split(",")],
        group=args.group,
        start_at=args.start_at,
        until_end=args.until_end,
        config_file=args.kafka_config,
        format=format.name,
        encoding=args.encoding,
    )


def open_files(args: argparse.Namespace, format: Format, remember: bool) -> Source:
    def is_model(folder: str) -> bool:
        return os.path.lexists(Path(folder, LOCK)) or Path(folder).resolve() == model

    model = Path(args.model).resolve() if args.files else None
    for path in args.files:
        if Path(path).is_dir() and is_model(path):
            raise UsageError(f"{path} is a model's directory; keep the input in another.")
    if not args.follow:
        from streamw2v.sources.files import FileSource

        return FileSource(args.files, format, args.encoding, remember, is_model)

    from streamw2v.sources.following import FollowSource

    return FollowSource(args.files, format, args.encoding, remember, is_model)


def open_reader(args: argparse.Namespace, settings: Settings, positions: Positions) -> TokenReader:
    """It refuses input that plainly needs an option which the user has left to its default."""
    left_out = [f"--{name}" for name in ("format", "tokenizer") if getattr(args, name) is None]
    return TokenReader(settings, record_format(args), args.encoding, positions, refuse=left_out)
