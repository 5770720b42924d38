"""Replaces a file in one step, so that a crash or a full disk leaves the old one whole."""

import contextlib
import os
import stat
from collections.abc import Iterable
from functools import partial


def write_atomically(path: str | os.PathLike[str], parts: Iterable[bytes | memoryview]) -> None:
    """Write `parts` to `path`. A link is followed, and a file keeps its owner and permissions."""
    path = os.fsdecode(path)
    try:
        old = _status_of(path)
        if old is None or (stat.S_ISREG(old.st_mode) and old.st_nlink):
            _replace(os.path.realpath(path) if os.path.islink(path) else path, parts, old)
        else:
            # A pipe, a device or an open file that has no name cannot be renamed over.
            with open(path, "wb") as file:
                file.writelines(parts)
    except OSError as error:
        # The caller knows nothing of the temporary file that the error may name.
        raise OSError(error.errno, error.strerror, path) from None


def _status_of(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _replace(path: str, parts: Iterable[bytes | memoryview], old: os.stat_result | None) -> None:
    folder = os.path.dirname(path) or os.curdir
    temporary = os.path.join(folder, f".fastforest-{os.urandom(8).hex()}.tmp")
    # A private model must not be open to others even for a moment.
    permissions = 0o666 if old is None else 0o600
    try:
        with open(temporary, "xb", opener=partial(os.open, mode=permissions)) as file:
            file.writelines(parts)
            file.flush()
            if old is not None and hasattr(os, "fchown"):
                _keep_access(file.fileno(), old)
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    _flush_folder(folder)


def _keep_access(descriptor: int, old: os.stat_result) -> None:
    """As far as the user's rights and the file system allow, so that readers can still read."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, group)
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _flush_folder(folder: str) -> None:
    """Makes the new name survive a power cut, on systems that allow it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
