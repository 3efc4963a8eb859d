"""Write a set of output files as one transaction, without overwriting the user's files."""

import hashlib
import json
import shutil
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLock

from rfcore._files import create_temporary_path, replace_file

# Holds the hashes of the files that rfcore wrote, so an edited file counts as the user's.
MANIFEST_NAME = ".rfcore-files.json"
LOCK_NAME = ".rfcore-files.lock"  # serializes the commands that write into one directory
LOCK_TIMEOUT_SECONDS = 60


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def stage_output_files(directory: Path, expected_names: Collection[str]) -> Generator[Path]:
    """Yield a staging directory, whose files move into `directory` if the block succeeds.

    A conflict with one of `expected_names` is raised before the block runs.
    """
    if directory.is_file():
        raise NotADirectoryError(f"The output directory {directory} is an existing file.")
    is_new = not directory.exists()
    staging_directory = create_temporary_path(directory.resolve())
    try:
        staging_directory.mkdir(parents=True)
        with SoftFileLock(directory / LOCK_NAME, LOCK_TIMEOUT_SECONDS):
            _check_replaceable(directory, expected_names)
        yield staging_directory
        with SoftFileLock(directory / LOCK_NAME, LOCK_TIMEOUT_SECONDS):
            _commit_files(staging_directory, directory)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # succeeds only if it is empty
                directory.rmdir()


def _read_manifest(directory: Path) -> dict[str, list[str]]:
    try:
        return json.loads((directory / MANIFEST_NAME).read_bytes())
    except OSError, ValueError:
        return {}


def _check_replaceable(directory: Path, names: Collection[str]) -> dict[str, str]:
    """Return the hash of each existing file. Raise if one is the user's, or is open."""
    manifest, hashes = _read_manifest(directory), {}
    for name in names:
        if not (path := directory / name).exists():
            continue
        hashes[name] = hash_file(path) if path.is_file() else ""
        if hashes[name] not in manifest.get(name, []):
            raise FileExistsError(
                f"{path} was not written by rfcore, or was modified since: "
                "move it, or choose another output path."
            )
        replace_file(path, path, display_path=path)  # a no-op that fails on Windows if it is open
    return hashes


def _commit_files(staging_directory: Path, directory: Path) -> None:
    names = sorted(
        path.relative_to(staging_directory).as_posix()
        for path in staging_directory.rglob("*")
        if path.is_file() and path.name not in (MANIFEST_NAME, LOCK_NAME)
    )
    old_hashes, manifest = _check_replaceable(directory, names), _read_manifest(directory)
    for name in names:
        # The manifest is written first, with both hashes, so it is valid after any interruption.
        manifest[name] = [
            *filter(None, [old_hashes.get(name)]),
            hash_file(staging_directory / name),
        ]
        (directory / name).parent.mkdir(parents=True, exist_ok=True)

    def replace(name: str) -> None:
        replace_file(staging_directory / name, directory / name, display_path=directory / name)

    (staging_directory / MANIFEST_NAME).write_text(json.dumps(manifest, indent=1))
    replace(MANIFEST_NAME)
    if len(names) == 1:
        replace(names[0])
    else:
        _swap_files(staging_directory, directory, names, old_hashes)


def _swap_files(
    staging_directory: Path, directory: Path, new_names: list[str], old_names: Collection[str]
) -> None:
    """Move every old file out before a new one moves in, so even SIGKILL cannot mix two runs."""
    backup_directory = create_temporary_path(directory)  # is kept if the rollback fails
    moves = [(directory / name, backup_directory / name, directory / name) for name in old_names]
    moves += [(staging_directory / name, directory / name, directory / name) for name in new_names]
    started_moves = []
    try:
        for source, destination, display_path in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            started_moves.append((source, destination, display_path))
            replace_file(source, destination, display_path)
    except BaseException:
        for source, destination, display_path in reversed(started_moves):
            if not source.exists():  # the last move may not have happened
                replace_file(destination, source, display_path)
        shutil.rmtree(backup_directory, ignore_errors=True)
        raise
    shutil.rmtree(backup_directory, ignore_errors=True)
