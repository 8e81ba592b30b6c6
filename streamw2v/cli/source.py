"""The options of `train` that say where its input comes from."""

import argparse

from streamw2v.errors import UsageError
from streamw2v.sources.base import FORMATS, Source

KAFKA_ONLY = {
    "topic": "--topic",
    "group": "--group",
    "start_at": "--from",
    "until_end": "--until-end",
    "kafka_config": "--kafka-config",
}


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add("files", nargs="*", metavar="FILE", help="plain or compressed; none, or -, reads stdin")
    add("--format", choices=FORMATS, default="text", help="of the records (default: text)")
    add("--field", metavar="PATH", help="where the text is in a jsonl or msgpack record, as a.b")
    add("--encoding", default="utf-8", metavar="NAME", help="of the input (default: utf-8)")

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


def open_source(args: argparse.Namespace) -> Source:
    if args.kafka is None:
        from streamw2v.sources.files import FileSource

        for name, flag in KAFKA_ONLY.items():
            if getattr(args, name):
                raise UsageError(f"{flag} is for Kafka; add --kafka HOST:PORT, or leave it out.")
        return FileSource(args.files or ["-"], args.format, args.encoding)

    from streamw2v.sources.kafka.source import KafkaSource

    if args.files:
        raise UsageError("One run reads either files or Kafka; leave out FILE or --kafka.")
    return KafkaSource(
        args.kafka,
        [topic.strip() for names in args.topic or () for topic in names.split(",")],
        group=args.group,
        start_at=args.start_at,
        until_end=args.until_end,
        config_file=args.kafka_config,
        format=args.format,
        encoding=args.encoding,
    )
