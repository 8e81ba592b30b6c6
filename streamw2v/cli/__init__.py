"""Arguments in, text out."""

import argparse
from contextlib import suppress

from streamw2v.settings import seconds


def count(text: str) -> int:
    """For options such as --top and --threads. It also takes 1e9."""
    with suppress(ValueError):
        if (number := float(text)) >= 1 and number.is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")


def duration(text: str) -> float:
    if (number := seconds(text)) is not None:
        return number
    raise argparse.ArgumentTypeError(f"must be a time such as 30s or 5m, not {text!r}")
