"""Arguments in, text out."""

import argparse
import math
import re
from contextlib import suppress

SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def count(text: str) -> int:
    """For options such as --top and --threads. It also takes 1e9."""
    with suppress(ValueError):
        if (number := float(text)) >= 1 and number.is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")


def duration(text: str) -> float:
    number, unit = re.split(r"(ms|[smhd]|)$", text)[:2]
    with suppress(ValueError):
        if 0 < float(number) < math.inf:
            return float(number) * SECONDS[unit]
    raise argparse.ArgumentTypeError(f"must be a time such as 30s or 5m, not {text!r}")
