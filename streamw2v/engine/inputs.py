"""Opens the files or Kafka topics that the command's options, or a Python call, name."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Input:
    """Where records come from, and how to read them. Each field is an option of `train`."""

    files: Sequence[str] = ()  # none reads stdin
    follow: bool = False
    format: str | None = None
    field: Sequence[str] = ()
    no_header: bool = False
    encoding: str = "utf-8"
    kafka: str | None = None
    topic: Sequence[str] = ()
    group: str | None = None
    start_at: str | None = None
    until_end: bool = False
    kafka_config: str | None = None
    model: str | None = None  # its directory, which is never read as input
    tokenizer: str | None = None  # if the user has named one

    def record_format(self, whole_lines: bool = False) -> Format:
        if self.format not in (None, *FORMATS):
            raise UsageError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}.")
        fields = tuple(dict.fromkeys(self.field))
        return Format(self.format or "text", fields, not self.no_header, whole_lines)

    @property
    def can_repeat(self) -> bool:
        """Whether it can be read again, for another epoch."""
        paths = [Path(name) for name in self.files or ["-"]]
        return not self.follow and not any(
            str(p) == "-" or (p.exists() and not p.is_file() and not p.is_dir()) for p in paths
        )

    def open_sources(self, epochs: int) -> list[Source]:
        """The source of new text, and then one for each later epoch."""
        if epochs > 1 and not self.can_repeat:
            raise UsageError("--epochs rereads named files; for a stream, raise --replay instead.")
        later = [self.open_files(self.record_format(), remember=False) for _ in range(epochs - 1)]
        return [self.open_source(), *later]

    def open_source(self) -> Source:
        format = self.record_format()
        if self.kafka is None:
            for name, flag in KAFKA_ONLY.items():
                if getattr(self, name):
                    raise UsageError(
                        f"{flag} is for Kafka; add --kafka HOST:PORT, or leave it out."
                    )
            return self.open_files(format, remember=True)

        from streamw2v.sources.kafka.source import KafkaSource

        if self.files or self.follow:
            raise UsageError("One run reads either files or Kafka; leave out the paths or --kafka.")
        if format.is_table and format.header:
            raise UsageError("A topic has no header; add --no-header, and give --field a number.")
        return KafkaSource(
            self.kafka,
            [topic.strip() for names in self.topic for topic in names.split(",")],
            group=self.group,
            start_at=self.start_at,
            until_end=self.until_end,
            config_file=self.kafka_config,
            format=format.name,
            encoding=self.encoding,
        )

    def open_files(self, format: Format, remember: bool) -> Source:
        def is_model(folder: str) -> bool:
            return os.path.lexists(Path(folder, LOCK)) or Path(folder).resolve() == model

        model = Path(self.model).resolve() if self.model and self.files else None
        for path in self.files:
            if Path(path).is_dir() and is_model(path):
                raise UsageError(f"{path} is a model's directory; keep the input in another.")
        if not self.follow:
            from streamw2v.sources.files import FileSource

            return FileSource(self.files, format, self.encoding, remember, is_model)

        from streamw2v.sources.following import FollowSource

        return FollowSource(self.files, format, self.encoding, remember, is_model)

    def open_reader(self, settings: Settings, positions: Positions) -> TokenReader:
        """It refuses input that plainly needs an option which the user has left to its default."""
        if settings.session_key:
            from streamw2v.text.events import EventReader, missing_format

            if self.format is None:  # or with kafka:key, each whole record would become an item
                raise missing_format(settings.session_key)
            format, from_kafka = self.record_format(), self.kafka is not None
            return EventReader(settings, format, self.encoding, positions, from_kafka)
        left_out = [f"--{name}" for name in ("format", "tokenizer") if getattr(self, name) is None]
        return TokenReader(settings, self.record_format(), self.encoding, positions, left_out)
