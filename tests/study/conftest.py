import pytest


@pytest.fixture(scope="session")
def find_stray_outputs():
    """A function that lists a notebook's stderr, widget and progress bar outputs."""

    def find_outputs(executed):
        outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
        return [
            output
            for output in outputs
            if output.get("name") == "stderr"
            or any("widget" in kind for kind in output.get("data", {}))
            or "%|" in output.get("data", {}).get("text/plain", "")
        ]

    return find_outputs
