"""The options that `serve` and `train --serve` share."""

from __future__ import annotations

import argparse
import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from streamw2v.errors import UsageError
from streamw2v.serve import TOKEN_VARIABLE

if TYPE_CHECKING:
    from streamw2v.serve.served import Served


def add_access_arguments(parser: argparse.ArgumentParser) -> None:
    access = parser.add_argument_group("access over HTTP").add_mutually_exclusive_group()
    access.add_argument(
        "--token-file", type=Path, metavar="FILE",
        help=f"require the bearer token in this file (default: ${TOKEN_VARIABLE}, if set)",
    )  # fmt: skip
    access.add_argument(
        "--no-auth", action="store_true",
        help="answer anyone who can reach the address, with no token",
    )  # fmt: skip


def serve_in_background(
    listen: str,
    args: argparse.Namespace,
    model: Served,
    search_threads: int | None = 1,
) -> AbstractContextManager[str]:
    """Serves while the block runs, and gives the URL. A bad address fails on entry."""
    from streamw2v.serve.access import Access

    access = Access(_token(args), public=args.no_auth)
    from streamw2v.serve.server import serving

    return serving(listen, model, access, search_threads)


def _token(args: argparse.Namespace) -> str | None:
    if args.token_file is None:
        return os.environ.get(TOKEN_VARIABLE, "").strip() or None
    try:
        return str(args.token_file.read_text(encoding="utf-8-sig")).strip()
    except UnicodeDecodeError:
        raise UsageError(f"{args.token_file} is not UTF-8 text; save the token as that.") from None
