"""Replaces a file in one step, so that a crash or a full disk leaves the old one whole."""

import contextlib
import os
import stat
from collections.abc import Sequence


def write_atomically(path: str | os.PathLike[str], parts: Sequence[bytes | memoryview]) -> None:
    """Write `parts` to `path`. A symbolic link is followed, and a file keeps its permissions."""
    path = os.fsdecode(path)
    try:
        mode = os.stat(path).st_mode if os.path.exists(path) else None
        if mode is None or stat.S_ISREG(mode):
            _replace(os.path.realpath(path) if os.path.islink(path) else path, parts, mode)
        else:
            # Renaming would put a file in the place of a pipe or a device.
            with open(path, "wb") as file:
                file.writelines(parts)
    except OSError as error:
        # The caller knows nothing of the temporary file that the error may name.
        raise OSError(error.errno, error.strerror, path) from None


def _replace(path: str, parts: Sequence[bytes | memoryview], mode: int | None) -> None:
    folder = os.path.dirname(path) or os.curdir
    temporary = os.path.join(folder, f".fastforest-{os.urandom(8).hex()}.tmp")
    # A private model must not be open to others even for a moment.
    permissions = 0o666 if mode is None else stat.S_IMODE(mode)
    try:
        with open(temporary, "xb", opener=lambda *how: os.open(*how, permissions)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            # The umask may have taken some away. Not every file system has permissions.
            with contextlib.suppress(OSError):
                os.chmod(temporary, permissions)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    _flush_folder(folder)


def _flush_folder(folder: str) -> None:
    """Makes the new name survive a power cut, on systems that allow it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
