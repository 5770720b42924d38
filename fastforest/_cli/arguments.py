"""The subcommands and their options."""

import argparse
import math
from collections.abc import Sequence
from typing import NoReturn

from fastforest._cli.messages import say
from fastforest._version import __version__

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say("error", f"{message} (see {self.prog} --help)")
        self.exit(2)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    # With abbreviations, a new option could break a script that works today.
    parser = _Parser(
        "fastforest", description="Predict with trained tree ensembles.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"fastforest {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    _add_predict(command("predict", "Score the rows of a CSV, JSON Lines or Parquet file."))
    convert = command("convert", "Save a model in fastforest's own format.")
    _add_model(convert)
    convert.add_argument("-o", "--output", required=True, metavar="OUT", help="the file to write")
    info = command("info", "Describe a model and the kernels chosen for it.")
    _add_model(info)
    info.add_argument("--json", action="store_true", help="print all that a client needs, as JSON")
    _add_tune(command("tune", "Find the fastest settings for a model on this machine."))
    _add_serve(command("serve", "Answer HTTP requests with a model."))
    command("demo", "Fit two models, then compare answers and times with theirs.")
    return parser.parse_args(arguments)


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file that fastforest.load reads")
    parser.add_argument(
        "--allow-pickle",
        action="store_true",
        help="also read a pickle or joblib file, which runs any code that is in it",
    )
    parser.add_argument(
        "--unseen-categories",
        choices=("missing", "error"),
        help="what a category that training did not see is (default: the model's own rule)",
    )


def _add_predict(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a .csv, .tsv, .jsonl or .parquet file to write (default: CSV on standard output)",
    )
    parser.add_argument(
        "--format",
        choices=("csv", "tsv", "jsonl", "parquet"),
        help="the format to write (default: by the extension of OUT)",
    )
    parser.add_argument("--proba", action="store_true", help="give probabilities, not labels")
    parser.add_argument("--shap", action="store_true", help="add each feature's SHAP value")
    parser.add_argument(
        "--reasons",
        type=_count,
        default=0,
        metavar="K",
        help="add the names and SHAP values of the K features that contribute most",
    )
    parser.add_argument(
        "--verbatim",
        action="store_true",
        help="put no apostrophe before text that a spreadsheet would run as a formula",
    )
    _add_data(parser, keep="columns to copy to the output, such as ids")


def _add_tune(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="where to save the tuned model")
    parser.add_argument(
        "--batch-sizes",
        type=_sizes,
        metavar="N,N",
        help="the rows per call to tune for (default: one large batch)",
    )
    parser.add_argument(
        "--budget",
        type=_seconds,
        default=2.0,
        metavar="SECONDS",
        help="time to search (default: 2)",
    )
    _add_data(parser, keep="columns that are not features, for a model without names")


def _add_serve(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument(
        "--host", type=_word, default="127.0.0.1", help="where to listen (default: 127.0.0.1)"
    )
    parser.add_argument(
        "--port", type=_port, default=8000, help="0 takes any free port (default: 8000)"
    )
    parser.add_argument(
        "--workers",
        type=_count,
        default=1,
        metavar="N",
        help="processes, which share one mapped model (default: 1)",
    )
    parser.add_argument(
        "--jobs",
        type=_jobs,
        metavar="N",
        help="the most threads of a worker (default: its share of the cores)",
    )
    parser.add_argument(
        "--name",
        type=_word,
        help="the model's name in /v2/models/NAME (default: MODEL without folder and extension)",
    )


def _add_data(parser: argparse.ArgumentParser, keep: str) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a CSV, JSON Lines or Parquet file, or a folder of Parquet files; - is standard input",
    )
    parser.add_argument("--keep", action="append", default=[], metavar="COLUMNS", help=keep)
    parser.add_argument("--jobs", type=_jobs, metavar="N", help="the most threads (default: all)")
    group = parser.add_argument_group("for data that leave doubt")
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the table starts with names; without, columns go by position",
    )
    group.add_argument(
        "--skip-rows", type=_count, default=0, metavar="N", help="leave out a CSV's first N rows"
    )
    group.add_argument("--delimiter", type=_delimiter, help="one character, tab or space")
    group.add_argument("--decimal", choices=("point", "comma"), help="the decimal mark")
    group.add_argument("--encoding", type=_encoding, help="such as cp1252 (default: UTF-8)")
    group.add_argument(
        "--na", action="append", default=[], metavar="TEXT", help="also means a missing value"
    )
    group.add_argument(
        "--categorical",
        action="append",
        default=[],
        metavar="COLUMNS",
        help="the pandas category columns that a LightGBM model was trained with",
    )


def _delimiter(text: str) -> str:
    text = _DELIMITER_NAMES.get(text, text)
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one punctuation mark, tab or space")
    return text


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a known text encoding") from None
    return text


def _sizes(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and not part.startswith("0") for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of sizes such as 1,100,10000")
    return list(map(int, parts))


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _word(text: str) -> str:
    # An empty host, as from a shell variable that is not set, would listen on every interface.
    if not text.strip() or "/" in text:
        raise argparse.ArgumentTypeError(f"{text!r} is empty or has a slash")
    return text


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _jobs(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number other than 0")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return seconds
