import pytest

from benchmarks import peers


@pytest.fixture
def set_missing_peers(monkeypatch):
    """Make the given peers fail to load, and report the others as loaded without starting them."""

    def set_missing(*missing_peers):
        for peer in peers.PEERS:
            error = "ImportError: broken" if peer in missing_peers else ""
            monkeypatch.setitem(vars(peer), "status", peers.Status("1.0", error))

    return set_missing
