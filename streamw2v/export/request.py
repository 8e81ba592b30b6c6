"""One export, as the command's options or a Python call ask for it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.export import formats
from streamw2v.export.deny_list import read_deny_list
from streamw2v.export.synonyms import SynonymOptions
from streamw2v.query.vectors import Vectors
from streamw2v.settings import flag

PathLike = str | os.PathLike[str]

OPTIONS = ("top", "output_vectors", "spelling", "encoding")
SYNONYM_OPTIONS = tuple(option.name for option in fields(SynonymOptions))


@dataclass(frozen=True)
class ExportRequest:
    path: PathLike
    format: str
    top: int | None = None
    output_vectors: bool = False
    spelling: bool = False
    encoding: str = "utf-8"  # of a deny list
    for_synonyms: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, path: PathLike, format: str | None, **options: Any) -> Self:
        """An option that is None is left out. A wrong one is refused now, before any waiting."""
        known = OPTIONS + SYNONYM_OPTIONS
        for name in options.keys() - known:
            raise UsageError(f"{name} is not an option of export, which takes {', '.join(known)}.")
        given = {name: value for name, value in options.items() if value is not None}
        for_synonyms = {name: given.pop(name) for name in SYNONYM_OPTIONS if name in given}
        self = cls(path, formats.choose_format(path, format), **given, for_synonyms=for_synonyms)
        if self.top is not None and self.top < 1:
            raise UsageError(f"--top must be 1 or more, not {self.top}.")
        if for_synonyms and self.format != "synonyms":
            name = flag(next(iter(for_synonyms)))
            raise UsageError(f"{name} is for synonyms; add --format synonyms.")
        if self.output_vectors and self.format == "synonyms":
            raise UsageError("Synonyms do not use output vectors; leave out --output-vectors.")
        if self.spelling and (self.output_vectors or self.format == "synonyms"):
            raise UsageError("--spelling is not for synonyms or --output-vectors; leave it out.")
        self._synonym_options()
        return self

    def write(self, vectors: Vectors) -> int:
        """Returns the number of words or rules."""
        if self.output_vectors and vectors.from_file:
            raise UsageError("--output-vectors needs a model directory, not a file.")
        if self.output_vectors and vectors.outputs is None:
            raise Streamw2vError(
                "A model with --loss hs has no output vectors; train with --loss ns."
            )
        outputs = vectors.outputs if self.output_vectors else None
        return formats.export(
            vectors, self.path, self.format,
            top=self.top, outputs=outputs, spelling=self.spelling, synonyms=self._synonym_options(),
        )  # fmt: skip

    def _synonym_options(self) -> SynonymOptions:
        """A deny list's file is read each time, so that it can be edited under --follow."""
        deny: PathLike | Collection[str] = self.for_synonyms.get("deny") or ()
        if isinstance(deny, str | os.PathLike):
            deny = read_deny_list(deny, self.encoding)
        return SynonymOptions(**{**self.for_synonyms, "deny": deny})
