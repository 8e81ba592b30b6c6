"""An option for each of a model's settings."""

import argparse
import re
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from streamw2v.cli import duration
from streamw2v.errors import Streamw2vError
from streamw2v.settings import Settings, flag
from streamw2v.sources.small_file import read_lines


def add_settings(parser: argparse.ArgumentParser, only: Collection[str] | None = None) -> None:
    groups = {
        False: parser.add_argument_group("settings that the model remembers"),
        True: parser.add_argument_group("settings fixed for the model's life"),
    }
    for setting in fields(Settings):
        if only is not None and setting.name not in only:
            continue
        about, default = setting.metadata, setting.default
        how: dict[str, Any] = {"help": about["help"], "default": None}
        if setting.name == "user_dict":
            how |= {"type": _lines_of, "action": "extend", "metavar": "FILE"}
        elif setting.name == "session_gap":
            how |= {"type": duration, "metavar": "TIME"}
        elif default == "":
            how |= {"metavar": "FIELD"}
        elif isinstance(default, tuple):
            how |= {"action": "append", "metavar": "REGEX"}
        elif isinstance(default, bool):
            how |= {"action": argparse.BooleanOptionalAction}
        else:
            how |= {"type": type(default), "choices": about["choices"]}
            how["metavar"] = None if about["choices"] else "N"
            how["help"] += f" (default: {default})"
        groups[about["fixed"]].add_argument(flag(setting.name), **how)


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    return {s.name: v for s in fields(Settings) if (v := getattr(args, s.name, None)) is not None}


def _lines_of(path: str) -> list[str]:
    try:
        return [line.strip() for line in read_lines(path) if line.strip()]
    except Streamw2vError as error:
        clause = re.sub("^Cannot", "cannot", str(error)).removesuffix(".")
        raise argparse.ArgumentTypeError(clause) from None
