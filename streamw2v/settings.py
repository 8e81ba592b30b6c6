"""Each training option, with its default, its check and its help.

The command line, the Python API and the checkpoint all read this one table.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Self

from streamw2v.errors import UsageError

MAX_TOKEN_BYTES = 1024
SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
TREE_ALPHA = 0.02  # a path has twice as many targets as five negatives
SESSION_DEFAULTS = {
    "tokenizer": "whitespace",
    "window": 10,
    "sample": 0.0,
    "min_count": 1,
    "alpha": 0.03,
}


def option(
    default: Any,
    description: str,
    *,
    within: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
    fixed: bool = False,
) -> Any:
    """A setting. A `fixed` one cannot change during a model's life."""
    about = {"help": description, "within": within, "choices": choices, "fixed": fixed}
    return field(default=default, metadata=about)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def seconds(time: object) -> float | None:
    """Of a number, a timedelta or a text such as 5m. None unless it is a time above 0."""
    text = str(time.total_seconds() if isinstance(time, timedelta) else time)
    number, unit = re.split(r"(ms|[smhd]|)$", text)[:2]
    with suppress(ValueError):
        if 0 < float(number) < math.inf:
            return float(number) * SECONDS[unit]
    return None


@dataclass(frozen=True)
class Settings:
    """What a model remembers from one run to the next."""

    dim: int = option(100, "length of each vector", within=(1, 4096), fixed=True)
    architecture: str = option(
        "skipgram", "predict from each context word, or from their mean",
        choices=("skipgram", "cbow"), fixed=True,
    )  # fmt: skip
    loss: str = option(
        "ns", "negative sampling, hierarchical softmax, noise-contrastive estimation, or hs+ns",
        choices=("ns", "hs", "nce", "hs+ns"), fixed=True,
    )  # fmt: skip
    sessions: bool = option(
        False, "the input is items in order, as --session-key makes it; it has its own defaults",
        fixed=True,
    )  # fmt: skip
    session_key: str = option(
        "", "each record is one event, and this field, or kafka:key, says whose session it joins"
    )
    session_time: str = option(
        "", "the field with an event's time (default: kafka:timestamp, or when it is read)"
    )
    session_gap: float = option(
        1800.0, "a longer pause ends a session; such as 90s or 2h (default: 30m)", within=(0, 1e11)
    )
    max_sessions: int = option(500_000, "most sessions kept open", within=(16, 200_000_000))
    window: int = option(5, "most context words on each side", within=(1, 10_000))
    fixed_window: bool = option(False, "always use the whole window")
    negative: int = option(5, "noise words for each prediction", within=(0, 1000))
    ns_exponent: float = option(0.75, "noise is drawn by frequency to this power", within=(-4, 4))
    sample: float = option(
        2e-4, "thin out words more frequent than this; 0 keeps all", within=(0, 1)
    )
    alpha: float = option(
        0.025, f"base learning rate; {TREE_ALPHA} for a new model with --loss hs", within=(1e-9, 1)
    )
    min_alpha: float = option(1e-4, "rate at the end of --total-words", within=(0, 1))
    replay: int = option(5, "old tokens trained again for each new one", within=(0, 100))
    min_count: int = option(5, "sightings before a word gets a vector", within=(1, 2**31))
    max_vocab: int = option(1_000_000, "most words with a vector", within=(2, 200_000_000))
    batch_words: int = option(100_000, "about how many tokens make a batch", within=(1, 10_000_000))
    seed: int = option(1, "seed of all random choices", within=(0, 2**63 - 1))
    tokenizer: str = option(
        "words", "find words in raw text, or take tokens exactly as given",
        choices=("words", "whitespace"), fixed=True,
    )  # fmt: skip
    mask: tuple[str, ...] = option((), "[NAME=]REGEX: matches become the class token <NAME>")
    keep: tuple[str, ...] = option((), "REGEX: matches stay whole, as one token")
    user_dict: tuple[str, ...] = option((), "Chinese, Japanese or Thai words never to split")
    phrases: bool = option(False, "learn phrases of up to four words", fixed=True)
    phrase_threshold: float = option(
        100.0, "how many times above chance a pair must occur to be a phrase", within=(0, 1e12)
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = _checked(setting.name, getattr(self, setting.name), setting.default)
            bounds, choices = setting.metadata["within"], setting.metadata["choices"]
            if bounds and not bounds[0] <= value <= bounds[1]:
                raise UsageError(
                    f"{flag(setting.name)} must be from {bounds[0]} to {bounds[1]}, not {value}."
                )
            if choices and value not in choices:
                raise UsageError(
                    f"{flag(setting.name)} must be one of {', '.join(choices)}, not {value!r}."
                )
            object.__setattr__(self, setting.name, value)
        if self.session_key and (self.phrases or not self.sessions):
            raise UsageError(
                "--session-key needs a model of sessions, without --phrases; "
                "use another --model, or start over with --fresh."
            )
        if not self.session_key and (self.session_time or self.session_gap != Settings.session_gap):
            raise UsageError("--session-time and --session-gap need --session-key.")
        if self.uses_noise and self.negative == 0:
            raise UsageError(
                "--negative 0 leaves nothing to learn from; raise it or use --loss hs."
            )

    @property
    def uses_tree(self) -> bool:
        return "hs" in self.loss

    @property
    def uses_noise(self) -> bool:
        return self.loss != "hs"

    @property
    def has_patterns(self) -> bool:
        return bool(self.mask or self.keep)

    @property
    def directed_dims(self) -> int:
        """The first dimensions, which count negatively for an item that comes after its target."""
        return self.dim // 4 if self.sessions and self.architecture == "skipgram" else 0

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Settings for a new model."""
        _refuse_unknown(options)
        defaults: dict[str, Any] = {"alpha": TREE_ALPHA} if options.get("loss") == "hs" else {}
        options = {"sessions": bool(options.get("session_key")), **options}
        defaults |= SESSION_DEFAULTS if options.get("sessions") else {}
        return cls(**{**defaults, **options})

    def changed(self, options: Mapping[str, Any]) -> Self:
        """Settings for a resumed model, refusing an option that contradicts it.

        A list is added to the model's own, so that a run that forgets a mask still has it.
        """
        _refuse_unknown(options)
        if options.get("session_key") == "":  # whole sessions again
            options = {"session_time": "", "session_gap": Settings.session_gap, **options}
        wanted = replace(self, **options)
        for setting in fields(self):
            old, new = getattr(self, setting.name), getattr(wanted, setting.name)
            if isinstance(old, tuple):
                known = set(old)
                added = (entry for entry in dict.fromkeys(new) if entry not in known)
                wanted = replace(wanted, **{setting.name: (*old, *added)})  # type: ignore[arg-type]
            elif setting.metadata["fixed"] and old != new:
                raise UsageError(
                    f"{flag(setting.name)} is fixed for a model's life, and this one has {old}; "
                    "leave the option out, or start over with --fresh."
                )
        return wanted


def _refuse_unknown(options: Mapping[str, Any]) -> None:
    known = [setting.name for setting in fields(Settings)]
    for name in options.keys() - known:
        raise UsageError(f"{name} is not a setting; the settings are {', '.join(known)}.")


def _checked(name: str, value: Any, default: Any) -> Any:
    """`value` as the plain type of `default`."""
    kind = type(default)
    if name == "session_gap":
        value = seconds(value) or value
    if kind is tuple:
        fits = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    elif kind is float:
        fits = isinstance(value, Real) and math.isfinite(value)
    else:
        fits = isinstance(value, Integral if kind is int else kind)
    if not fits:
        wanted = {tuple: "a list of strings", float: "a finite number", int: "a whole number"}
        raise UsageError(f"{flag(name)} must be {wanted.get(kind, kind.__name__)}, not {value!r}.")
    return kind(value)
