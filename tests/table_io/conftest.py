import pytest

from rfcore.table_io import ReadOptions, read_cells


@pytest.fixture
def cells(tmp_path):
    """Writes text or bytes to a file, and reads its cells."""

    def write_and_read(content, name="table.csv", saved=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cells(path, ReadOptions(**options), saved)

    return write_and_read
