"""Reads a text file that is wanted whole, such as a word list or a test set."""

import os
from pathlib import Path

from streamw2v.errors import Streamw2vError, UsageError


def read_lines(path: str | os.PathLike[str], encoding: str | None = None) -> list[str]:
    """The file's lines, blank ones too, without their endings or a byte-order mark.

    `encoding` is the value of --encoding, if that option covers the file. Otherwise it is UTF-8.
    """
    codec = encoding or "utf-8"
    check_encoding(codec)
    try:
        text = Path(path).read_text(codec)
    except UnicodeError as error:
        raise _not_text(path, encoding) from error
    except OSError as error:
        raise Streamw2vError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    if "\0" in text:  # UTF-16 and binary files may decode without an error
        raise _not_text(path, encoding)
    return text.removeprefix("\ufeff").split("\n")


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise UsageError(
            f"--encoding {encoding} is not a text encoding; use a name such as utf-16 or gbk."
        ) from error


def _not_text(path: str | os.PathLike[str], encoding: str | None) -> Streamw2vError:
    other_way = ", or name its codec with --encoding" if encoding else ""
    return Streamw2vError(
        f"{path} is not {encoding or 'UTF-8'} text; save it as plain text in UTF-8{other_way}."
    )
