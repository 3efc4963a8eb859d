import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rfcore import _files
from rfcore._notebook.output_directory import MANIFEST_NAME, stage_output_files


def write_files(directory, text, names=("a.txt", "sub/b.txt")):
    with stage_output_files(directory, ["a.txt"]) as staging_directory:
        for name in names:
            (staging_directory / name).parent.mkdir(exist_ok=True)
            (staging_directory / name).write_text(text)


def read_contents(directory):
    files = [path for path in directory.rglob("*") if path.is_file() and path.name != MANIFEST_NAME]
    return {path.name: path.read_text() for path in files}


def test_own_files_are_replaced_and_other_files_are_kept(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for text in ["one", "two", "three"]:
        write_files(tmp_path, text)
    assert read_contents(tmp_path) == {"a.txt": "three", "b.txt": "three", "mine.txt": "mine"}


@pytest.mark.parametrize("name", ["a.txt", "sub/b.txt"])
def test_modified_file_aborts_the_transaction(tmp_path, name):
    write_files(tmp_path, "one")
    (tmp_path / name).write_text("edited")
    before = read_contents(tmp_path)
    with pytest.raises(FileExistsError, match="modified since"):
        write_files(tmp_path, "two")
    assert read_contents(tmp_path) == before


def test_conflict_raises_before_the_block_runs(tmp_path):
    (tmp_path / "a.txt").write_text("mine")
    with pytest.raises(FileExistsError), stage_output_files(tmp_path, ["a.txt"]):
        pytest.fail("the block ran")


def test_keyboard_interrupt_changes_no_file(tmp_path):
    write_files(tmp_path / "old", "one")
    for directory in ["old", "new"]:
        with (
            pytest.raises(KeyboardInterrupt),
            stage_output_files(tmp_path / directory, []) as staging_directory,
        ):
            (staging_directory / "a.txt").write_text("half")
            raise KeyboardInterrupt
    assert read_contents(tmp_path) == {"a.txt": "one", "b.txt": "one"}
    assert not (tmp_path / "new").exists()


@pytest.fixture
def on_replace(monkeypatch):
    """Wraps `Path.replace` in an interceptor, which receives the real call and both paths."""
    replace = Path.replace
    monkeypatch.setattr(_files, "RETRY_DELAYS", (0, 0))

    def install(intercept_move):
        monkeypatch.setattr(
            Path, "replace", lambda *paths: intercept_move(lambda: replace(*paths), paths)
        )

    return install


def simulate_open_file(path, times=None):
    """As Windows treats a file that another program has open."""
    refusals = itertools.count(1)

    def intercept_move(move, paths):
        if path in paths and (times is None or next(refusals) <= times):
            raise PermissionError(13, "Access is denied")
        move()

    return intercept_move


def test_open_file_raises_before_the_block_runs(tmp_path, on_replace):
    write_files(tmp_path, "one")
    on_replace(simulate_open_file(tmp_path / "a.txt"))
    with (
        pytest.raises(PermissionError, match=r"a\.txt.*close"),
        stage_output_files(tmp_path, ["a.txt"]),
    ):
        pytest.fail("the block ran")


def test_briefly_open_file_is_retried(tmp_path, on_replace):
    write_files(tmp_path, "one")
    on_replace(simulate_open_file(tmp_path / "sub/b.txt", times=2))
    write_files(tmp_path, "two")
    assert read_contents(tmp_path) == {"a.txt": "two", "b.txt": "two"}


@pytest.mark.parametrize("fault", ["locked", "stopped before", "stopped after"])
@pytest.mark.parametrize("step", range(6))  # the manifest, two files out, and three in
def test_failure_at_any_move_rolls_back(tmp_path, on_replace, fault, step):
    write_files(tmp_path, "one")
    for text in "two", "three":  # the old files must still count as ours after the first failure
        moves = []

        def intercept_move(move, paths, moves=moves):
            if paths[0] != paths[1] and paths not in moves:
                moves.append(paths)
            if paths not in moves[step : step + 1]:
                return move()
            if fault == "stopped after":
                move()
            raise PermissionError if fault == "locked" else KeyboardInterrupt

        on_replace(intercept_move)
        with pytest.raises((PermissionError, KeyboardInterrupt)):
            write_files(tmp_path, text, ["a.txt", "new.txt", "sub/b.txt"])
        assert read_contents(tmp_path) == {"a.txt": "one", "b.txt": "one"}
        assert {path.name for path in tmp_path.iterdir()} == {MANIFEST_NAME, "a.txt", "sub"}


def test_files_of_two_runs_never_coexist(tmp_path, on_replace):
    def intercept_move(move, _):
        move()
        files = [tmp_path / "a.txt", tmp_path / "sub/b.txt"]
        assert len({path.read_text() for path in files if path.exists()}) <= 1

    write_files(tmp_path, "one")
    on_replace(intercept_move)
    write_files(tmp_path, "two")


def test_output_files_have_default_permissions(tmp_path):
    """A private scratch directory would, on Windows, hand its permissions on to the files."""
    mask = os.umask(0o022)
    try:
        (tmp_path / "default").mkdir()
        (tmp_path / "default/file").touch()
        with stage_output_files(tmp_path / "out", []) as staging_directory:
            assert staging_directory.stat().st_mode == (tmp_path / "default").stat().st_mode
        write_files(tmp_path / "out", "one")
    finally:
        os.umask(mask)
    for path in (tmp_path / "out").rglob("*"):
        default = tmp_path / ("default" if path.is_dir() else "default/file")
        assert path.stat().st_mode == default.stat().st_mode


def test_concurrent_commands_are_all_recorded_in_the_manifest(tmp_path):
    names = [f"{index}.txt" for index in range(8)]
    barrier = threading.Barrier(len(names), timeout=60)

    def write_file(name):
        with stage_output_files(tmp_path, [name]) as staging_directory:
            (staging_directory / name).write_text(name)
            barrier.wait()

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(write_file, names))
    write_files(tmp_path, "replaced", names)
    assert read_contents(tmp_path) == dict.fromkeys(names, "replaced")
