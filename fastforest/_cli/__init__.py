"""The `fastforest` command."""

import contextlib
import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence

from fastforest._cli.arguments import parse
from fastforest._cli.messages import say

# What a shell reports for a program that a signal ended.
_SIGNALLED, _SIGPIPE = 128, 13
_EXTRAS = (("pyarrow", "tqdm", "xopen"), ("httptools", "msgspec", "uvicorn"))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = parse(arguments)
    try:
        with _unwinding_on_signals(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            # Each subcommand imports only what it needs.
            status: int = importlib.import_module(f"{__name__}.{options.command}").run(options)
            sys.stdout.flush()
            return status
    except KeyboardInterrupt:
        say("error", "interrupted")
        return _SIGNALLED + signal.SIGINT
    except BrokenPipeError:
        _settle_standard_output()
        return _SIGNALLED + _SIGPIPE
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        _settle_standard_output()
        say("error", _describe(error, options.command))
        return 1


def _describe(error: Exception, command: str) -> str:
    for extra in _EXTRAS:
        if isinstance(error, ImportError) and (package := str(error.name).split(".")[0]) in extra:
            return f"{command} needs {package}: pip install {' '.join(extra)}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, ImportError | OSError | ValueError):
        return str(error)
    return f"{type(error).__name__}: {error} (python -X dev -m fastforest shows where)"


def _settle_standard_output() -> None:
    """Flush standard output or drop it, lest Python complain at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Let `kill` and a closed terminal remove a half-written file, as Ctrl-C does."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    may_handle = threading.current_thread() is threading.main_thread()
    numbers = [n for n in numbers if may_handle and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
