"""The Makefile's build steps: `python -m rfcore.study STEP OUTPUT_DIRECTORY`."""

import argparse
import re
import sys
from base64 import b64decode
from pathlib import Path

from rfcore._command import UserError, run_command
from rfcore._notebook.paths import NOTEBOOK_DIRECTORY
lazy from rfcore._notebook.run_notebook import parse_parameters, run_notebook
lazy from rfcore.study import chapters, ledger, site
lazy from rfcore.study.datasets import UserTable


def run_step(args: argparse.Namespace) -> None:
    match args.step:
        case "chapter":
            chapters.run_chapter_for_make(args.notebook, args.output_directory)
        case "html":
            print("Open", site.build_html(args.output_directory))
        case "verify":
            print(ledger.verify_ledger(args.output_directory / "results"))
        case "quick":
            print("Open", site.build_site(args.output_directory, quick=True))
        case "notebook":
            print("Open", _run_notebook(args.notebook, args.parameters, args.output_directory))
        case "figure":
            images = re.findall(r"image/png;base64,([\w+/=]+)", Path(args.notebook).read_text())
            (args.output_directory / "figure.png").write_bytes(b64decode(images[0]))


def _run_notebook(name: str, parameter_text: str, output_directory: Path) -> Path:
    path, parameters = _find_notebook(name), parse_parameters(parameter_text)
    if not {"dataset", "target"} <= set(parameters):
        return run_notebook(path, output_directory, parameters)
    table_path = Path(str(parameters.pop("dataset"))).expanduser()
    table = UserTable(table_path, str(parameters.pop("target")), parameters.pop("options", {}))
    if not chapters.accepts_table(path):
        names = ", ".join(chapters.list_chapters(table))
        raise UserError(f"{path.stem} takes no target. These chapters run on a file: {names}")
    table.load()  # so that bad input is reported before a kernel starts
    parameters = table.parameters | parameters
    return run_notebook(path, output_directory, parameters, chapters.adapt_to_table)


def _find_notebook(name: str) -> Path:
    paths = {path.stem: path for path in sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb"))}
    if Path(name).stem not in paths:
        raise UserError(f"There is no notebook {name!r}; choose from {', '.join(paths)}")
    return paths[Path(name).stem]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "step", choices=["chapter", "html", "verify", "quick", "notebook", "figure"]
    )
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--notebook", default="")
    parser.add_argument("--parameters", default="")
    sys.exit(run_command(lambda: run_step(parser.parse_args())))
