"""The libraries that rfcore is compared with. Each is timed inside its own process."""

import pickle
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Concatenate, NamedTuple

import joblib

from benchmarks.worker import Worker
from rfcore._command import UserError

THREAD_COUNT = joblib.cpu_count()
PEER_PYTHON = Path(__file__).resolve().parents[1] / ".venv-peers/bin/python"


class PeerError(UserError):
    """A request to a peer failed."""


class Status(NamedTuple):
    version: str = ""
    error: str = ""  # why the peer cannot be loaded


@dataclass
class Peer(ABC):
    name: str

    @abstractmethod
    def get_version(self) -> str:
        """Load the library and return its version. Raise `PeerError` or `OSError` on failure."""

    @cached_property
    def status(self) -> Status:
        try:
            return Status(version=self.get_version())
        except (PeerError, OSError) as error:
            return Status(error=str(error))

    @property
    def is_available(self) -> bool:
        return not self.status.error


@dataclass
class RPeer(Peer):
    def get_version(self) -> str:
        return self.run_script("-e", f'cat(getNamespaceVersion("{self.name}"))')

    def run_script(self, *arguments: str | Path) -> str:
        """Call Rscript and return its output."""
        result = subprocess.run(["Rscript", *arguments], capture_output=True, text=True)
        if result.returncode:
            raise PeerError(f"Rscript failed: {' '.join(result.stderr.split())}")
        return result.stdout


@dataclass
class PythonPeer(Peer):
    """A library in a `worker.py` process, which starts on the first request."""

    module: str
    distribution: str
    python: Path = Path(sys.executable)

    def get_version(self) -> str:
        return self.request(Worker.get_version, self.module, self.distribution)

    def request[**P, R](
        self, method: Callable[Concatenate[Worker, P], R], *arguments: P.args, **keywords: P.kwargs
    ) -> R:
        """Call a method of `Worker` in the peer's process."""
        process = self._process
        assert process.stdin and process.stdout
        try:
            pickle.dump((method.__name__, arguments, keywords), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except BrokenPipeError, EOFError:
            error = f"{self.python} exited with status {process.wait()}"
        if error:
            raise PeerError(f"{method.__name__} failed in {self.module}: {error}")
        return result

    def close(self) -> None:
        """Stop the worker. It also stops when this process exits."""
        if process := vars(self).pop("_process", None):
            process.communicate()

    @cached_property
    def _process(self) -> subprocess.Popen[bytes]:
        command = [str(self.python), "-P", str(Path(__file__).with_name("worker.py"))]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


CATBOOST = PythonPeer("CatBoost", "catboost", "catboost", PEER_PYTHON)
LIGHTGBM = PythonPeer("LightGBM", "lightgbm", "lightgbm", PEER_PYTHON)
ONEDAL = PythonPeer("oneDAL", "sklearnex.ensemble", "scikit-learn-intelex", PEER_PYTHON)
QUANTILE_FOREST = PythonPeer("quantile-forest", "quantile_forest", "quantile-forest", PEER_PYTHON)
SCIKIT_LEARN = PythonPeer("scikit-learn", "sklearn.ensemble", "scikit-learn")
SHAP = PythonPeer("shap", "shap", "shap")
XGBOOST = PythonPeer("XGBoost", "xgboost", "xgboost-cpu")
ONNXRUNTIME = PythonPeer("onnxruntime", "onnxruntime", "onnxruntime", PEER_PYTHON)
RANGER = RPeer("ranger")
PEERS = (
    SCIKIT_LEARN,
    ONEDAL,
    QUANTILE_FOREST,
    RANGER,
    SHAP,
    XGBOOST,
    CATBOOST,
    LIGHTGBM,
    ONNXRUNTIME,
)


def get_missing_names(peers: Iterable[Peer]) -> list[str]:
    return [peer.name for peer in peers if not peer.is_available]
