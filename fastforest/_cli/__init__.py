"""The `fastforest` command."""

import argparse
from collections.abc import Sequence

from fastforest._version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    parser = argparse.ArgumentParser(prog="fastforest", description="Predict with tree ensembles.")
    parser.add_argument("--version", action="version", version=f"fastforest {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("demo", help="fit two models, then compare answers and times")
    parser.parse_args(arguments)

    from fastforest._cli import demo

    return demo.run()
