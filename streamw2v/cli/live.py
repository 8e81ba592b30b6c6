"""`serve` and `publish`: the commands that follow a model directory."""

import argparse

from streamw2v.cli.interrupts import until_signalled
from streamw2v.cli.serving import add_access_arguments, serve_in_background
from streamw2v.engine.gil import FOR_SERVING, short_gil_slices


def serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--listen", default="127.0.0.1:8000", metavar="HOST:PORT",
        help="any address but loopback needs a token or --no-auth (default: %(default)s)",
    )  # fmt: skip
    add_access_arguments(parser)


def serve(args: argparse.Namespace) -> None:
    with until_signalled(), short_gil_slices(FOR_SERVING):
        from streamw2v.serve.saved import SavedModel
        from streamw2v.store.reader import ModelDirectory

        model = SavedModel(ModelDirectory(args.model))
        with serve_in_background(args.listen, args, model, search_threads=None):
            model.follow_forever()


def publish_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "url", metavar="URL",
        help="postgresql://USER@HOST:PORT/DATABASE; the password may be in $PGPASSWORD",
    )  # fmt: skip
    parser.add_argument(
        "--table", default="word_vectors", metavar="[SCHEMA.]NAME",
        help="made if it is missing (default: %(default)s)",
    )  # fmt: skip
    parser.add_argument(
        "--tolerance", type=float, default=0.01, metavar="SHARE",
        help="rewrite a vector once it is off by this share of its length (default: %(default)s)",
    )  # fmt: skip
    parser.add_argument(
        "--follow",
        action="store_true",
        help="publish again as the model changes, and outlast outages",
    )


def publish(args: argparse.Namespace) -> None:
    from streamw2v.export.database import Database
    from streamw2v.export.postgres import VectorTable
    from streamw2v.export.publish import Publisher
    from streamw2v.store.reader import ModelDirectory

    table = VectorTable(args.table, args.tolerance)
    publisher = Publisher(ModelDirectory(args.model), Database(args.url), table)
    if args.follow:
        with until_signalled():
            publisher.forever()
    else:
        publisher.once()
