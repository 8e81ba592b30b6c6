"""An option for each of a model's settings."""

import argparse
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

from streamw2v.settings import Settings, flag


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
            how |= {"type": _lines_of, "metavar": "FILE"}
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
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise argparse.ArgumentTypeError(f"{path} is not UTF-8 text; save it as that") from None
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path} ({error.strerror})") from None
    return [line.strip() for line in text.splitlines() if line.strip()]
