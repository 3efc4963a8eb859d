"""An IPython extension that logs the project files that a kernel executes or reads, for make."""

import os
import sys
from pathlib import Path

from rfcore._notebook.paths import DATA_DIRECTORY

LOG_VARIABLE = "RFCORE_TRACE"  # the environment variable that holds the log's path
PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


def load_ipython_extension(_shell: object) -> None:
    log = os.open(os.environ[LOG_VARIABLE], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    prefixes = (f"{PACKAGE_DIRECTORY}{os.sep}", f"{DATA_DIRECTORY}{os.sep}")

    def log_file_access(event: str, arguments: tuple[object, ...]) -> None:
        if event in ("open", "exec"):
            path = str(getattr(arguments[0], "co_filename", arguments[0]))
            if path.startswith(prefixes) and "__pycache__" not in path:
                os.write(log, os.fsencode(f"{path}\n"))

    sys.addaudithook(log_file_access)
    for module in list(sys.modules.values()):  # these were imported before the hook existed
        log_file_access("open", (vars(module).get("__file__"),))


def format_make_rule(target: Path, log_path: Path) -> str:
    """Each dependency is also a target with no recipe, so that make tolerates its deletion."""
    paths = {Path(line) for line in log_path.read_text().splitlines()}
    dependencies = " ".join(sorted(os.path.relpath(path) for path in paths if path.is_file()))
    return f"{target}: {dependencies}\n{dependencies}:\n"
