"""Atomic file replacement that also works on Windows."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# Seconds. Windows cannot move or replace an open file, and virus scanners open each new file.
RETRY_DELAYS = (0.05, 0.2, 0.75)


def create_temporary_path(directory: Path) -> Path:
    """Return an unused path. On Windows, a `tempfile` file stays owner-only after a move."""
    return directory / f".rfcore-{uuid.uuid4().hex[:12]}"


@contextmanager
def open_replacement(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path`, with its mode, on success. A symlink is followed."""
    destination = path.resolve()
    temporary_path = create_temporary_path(destination.parent.resolve(strict=True))
    try:
        with temporary_path.open("x+b") as file:
            if destination.exists():  # before the first write, since the file may be private
                shutil.copymode(destination, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        replace_file(temporary_path, destination, display_path=path)
    finally:
        temporary_path.unlink(missing_ok=True)


def replace_file(source: Path, destination: Path, display_path: Path) -> None:
    """Move `source` over `destination` atomically. An error message names `display_path`."""
    for delay in (*RETRY_DELAYS, None):
        try:
            source.replace(destination)
            return
        except PermissionError as error:
            if delay is None:
                raise PermissionError(
                    f"Cannot replace {display_path}: close any program that has it open, "
                    "or choose another output path."
                ) from error
            time.sleep(delay)
