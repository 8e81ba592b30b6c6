"""gensim's arguments in this library's terms, and back. No other code knows them."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from streamw2v.engine.engine import usable_cores
from streamw2v.errors import UsageError
from streamw2v.settings import Settings


def _threads(workers: Any) -> int:
    """gensim's programs often ask for more than the machine has, or for -1."""
    if not isinstance(workers, Integral):
        raise UsageError(f"workers must be a whole number, not {workers!r}.")
    return min(int(workers), usable_cores()) if int(workers) > 0 else usable_cores()


RENAMED: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "vector_size": ("dim", lambda size: size),
    "workers": ("threads", _threads),
    "sg": ("architecture", lambda sg: "skipgram" if sg else "cbow"),
    "shrink_windows": ("fixed_window", lambda shrinks: not shrinks),
    "max_final_vocab": ("max_vocab", lambda most: most),
    "corpus_iterable": ("sentences", lambda sentences: sentences),
    "start_alpha": ("alpha", lambda rate: rate),
    "end_alpha": ("min_alpha", lambda rate: rate),
}
# They tune gensim's queues, logs and seeding, or ask for what is always done here.
WITHOUT_EFFECT = frozenset([
    "comment", "compute_loss", "hashfxn", "keep_raw_vocab", "mmap", "progress_per",
    "queue_factor", "report_delay", "sorted_vocab", "word_count",
])  # fmt: skip
# gensim takes 100.0 for these, as tools that search for settings give it.
WHOLE_NUMBERS = frozenset(["vector_size", "workers", "window", "negative", "min_count", "epochs"])
ONLY_AT_DEFAULT = {
    "cbow_mean": (1, "CBOW always takes the context's mean, so leave it out"),
    "null_word": (0, "add a row for padding to wv.vectors yourself"),
    "trim_rule": (None, "use min_count, mask=[REGEX] or model.forget(*words)"),
}
_SUBWORDS = "no subwords are trained; most_similar(word, guess=True) goes by spelling"
_DOCUMENTS = "there is no Doc2Vec; model.embed(texts) gives a vector for each text"
REPLACED = {
    "size": "use vector_size",
    "iter": "use epochs",
    **dict.fromkeys(["min_n", "max_n", "bucket", "word_ngrams"], _SUBWORDS),
    **dict.fromkeys(["documents", "dm", "dm_mean", "dm_concat", "dbow_words"], _DOCUMENTS),
}
ATTRIBUTES: dict[str, Callable[[Settings], Any]] = {
    "vector_size": lambda settings: settings.dim,
    "sg": lambda settings: int(settings.architecture == "skipgram"),
    "hs": lambda settings: int(settings.uses_tree),
    "negative": lambda settings: settings.negative * settings.uses_noise,
    "shrink_windows": lambda settings: not settings.fixed_window,
    "max_final_vocab": lambda settings: settings.max_vocab,
    "cbow_mean": lambda _: 1,
}


def translated(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """This library's own arguments pass through. One that is None is left out."""
    given = {n: v for n, v in arguments.items() if v is not None and n not in WITHOUT_EFFECT}
    for name in given.keys() & REPLACED:
        raise UsageError(f"{name} is not an argument here; {REPLACED[name]}.")
    for name in given.keys() & ONLY_AT_DEFAULT:
        default, advice = ONLY_AT_DEFAULT[name]
        if given.pop(name) != default:
            raise UsageError(f"{name} can only be {default} here; {advice}.")
    for name in given.keys() & WHOLE_NUMBERS:
        if isinstance(given[name], float) and given[name].is_integer():
            given[name] = int(given[name])
    if "hs" in given:  # beside negative sampling, unless that is turned off
        with_noise = "hs+ns" if given.get("negative", Settings.negative) else "hs"
        _rename(given, "hs", "loss", with_noise if given["hs"] else "ns")
    for name in given.keys() & RENAMED:
        own, convert = RENAMED[name]
        _rename(given, name, own, convert(given[name]))
    if "max_vocab_size" in given:  # a bound on memory, which is always bounded here
        given.setdefault("max_vocab", min(given.pop("max_vocab_size"), Settings.max_vocab))
    if given.get("min_count") == 0:
        given["min_count"] = 1
    if arguments.get("sample", 0) is None:
        given["sample"] = 0
    return given


def _rename(given: dict[str, Any], name: str, own: str, value: Any) -> None:
    if own in given:
        raise UsageError(f"{name} is gensim's name for {own}; give only one of them.")
    del given[name]
    given[own] = value
