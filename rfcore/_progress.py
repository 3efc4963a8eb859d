"""The progress bar. Nested calls share the outermost bar, so only one is visible at a time."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace

from tqdm import tqdm
lazy from IPython import get_ipython
lazy from IPython.display import DisplayHandle, display

DELAY_SECONDS = 2
# Jupyter cannot delete a single output, and JupyterLab leaves a gap for an empty one.
_HIDDEN_OUTPUT = (
    '<style class="rfcore-erased">.jp-OutputArea-child:has(.rfcore-erased) {display: none}</style>'
)

_active_bar: ContextVar[tqdm | None] = ContextVar("active_bar", default=None)


@contextmanager
def show_progress(total: int, unit: str, verbose: int | None = None) -> Generator[tqdm]:
    """Yield a bar. With `verbose=None` it appears after a delay, in a terminal or notebook only."""
    if (outer_bar := _active_bar.get()) is not None:
        yield SimpleNamespace(update=lambda count=1: outer_bar.update(0))  # refreshes elapsed time
        return
    in_notebook = _is_in_notebook()
    if verbose:
        bar = tqdm(total=total, unit=unit, disable=False)
    elif verbose is None and (in_notebook or (sys.stderr is not None and sys.stderr.isatty())):
        file = _CellOutput() if in_notebook else None
        bar = tqdm(total=total, unit=unit, miniters=0, delay=DELAY_SECONDS, leave=False, file=file)
    else:
        bar = tqdm(disable=True)
    token = _active_bar.set(None if bar.disable else bar)
    try:
        with bar:
            yield bar
    finally:
        _active_bar.reset(token)


def show_notice(text: str) -> Callable[[], None]:
    """Show a line of text, and return a function that erases it from a notebook."""
    if not _is_in_notebook():
        print(text, file=sys.stderr)
        return lambda: None
    output = _CellOutput()
    output.write(text)
    return lambda: output.write("")


def _is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(get_ipython(), "kernel")


class _CellOutput:
    """An erasable line of output. Streams and widgets would persist in the saved notebook."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.handle: DisplayHandle | None = None

    def write(self, text: str) -> None:
        content = {"text/plain": text.strip()} if text.strip() else {"text/html": _HIDDEN_OUTPUT}
        if self.handle:
            self.handle.update(content, raw=True)
        elif text.strip():
            self.handle = display(content, raw=True, display_id=True)

    def flush(self) -> None:
        pass
