"""Error reporting and signal handling, shared by the command-line entry points."""

import os
import signal
import sys
import warnings
from collections.abc import Callable


class UserError(Exception):
    """An error whose message is for the user. Commands print it on one line, with no traceback."""

    def _render_traceback_(self) -> list[str]:
        """IPython displays this in place of a traceback."""
        return [f"{type(self).__name__}: {self}", *getattr(self, "__notes__", [])]


def run_command(command: Callable[[], object]) -> int:
    """Call `command`, print its warnings and expected errors, and return the exit status."""
    # No command multiplies large matrices, and idle OpenBLAS threads spin for 0.3 s per process.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Raise KeyboardInterrupt, so that temporary files are removed. Each platform has two of these.
    for name in {"SIGTERM", "SIGHUP", "SIGBREAK"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, name), signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_diagnostic("warning", message)
            command()
    except BrokenPipeError:  # as from `rfcore predict ... | head`
        return 1
    except (UserError, OSError) as error:
        sys.stderr.writelines(f"{note}\n" for note in getattr(error, "__notes__", []))
        print_diagnostic("error", error)
        return 1
    except KeyboardInterrupt:
        print_diagnostic("error", "interrupted; no file was changed")
        return 130
    return 0


def print_diagnostic(severity: str, message: object) -> None:
    print(f"{severity}: {escape_control_characters(str(message))}", file=sys.stderr)


def escape_control_characters(text: str) -> str:
    """Keep text from an input file from sending escape sequences to the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
