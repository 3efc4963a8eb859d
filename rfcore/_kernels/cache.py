"""The disk cache of compiled code, with one file per specialization.

numba's own cache numbers a function's specializations in a shared index file. Two processes that
save at the same time can choose the same number, and one specialization then loads as the other.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path

import numba
from numba.core import serialize
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.types import Type

from .._files import create_temporary_path


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


# An entry point contains code that is inlined from other files, so any edit invalidates it.
_SOURCE_DIGEST = _compute_digest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
)


class SpecializationCache(FunctionCache):
    """A file that cannot be read is a cache miss, and one that cannot be written is skipped."""

    def load_overload(
        self, signature: tuple[Type, ...], context: BaseContext
    ) -> CompileResult | None:
        context.refresh()
        try:
            payload = pickle.loads(self._get_path(signature, context.codegen()).read_bytes())
        except OSError, EOFError, pickle.UnpicklingError:
            return None
        return self._impl.rebuild(context, payload)

    def save_overload(self, signature: tuple[Type, ...], result: CompileResult) -> None:
        if not self._impl.check_cachable(result):
            return
        path = self._get_path(signature, result.codegen)
        temporary_path = create_temporary_path(path.parent)
        with suppress(OSError):
            try:
                temporary_path.write_bytes(serialize.dumps(self._impl.reduce(result)))
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)
            _delete_stale_files(path.parent)

    def _get_path(self, signature: tuple[Type, ...], codegen: Codegen) -> Path:
        key = signature, codegen.magic_tuple(), numba.__version__, numba.config.BOUNDSCHECK
        key_digest = _compute_digest(repr(key).encode())
        # `filename_base` identifies the function and the Python version.
        return Path(
            self.cache_path, f"{_SOURCE_DIGEST}-{self._impl.filename_base}-{key_digest}.nbc"
        )


def _delete_stale_files(directory: Path) -> None:
    """Delete code compiled from other sources. Each source directory has its own `directory`."""
    for path in directory.glob("*.nb[ci]"):
        if not path.name.startswith(_SOURCE_DIGEST):
            path.unlink(missing_ok=True)
