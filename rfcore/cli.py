"""The `rfcore` command. Imports are lazy, because all the libraries together take seconds."""

import argparse
import filecmp
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
lazy from dataclasses import fields

lazy import pandas as pd

from rfcore._command import UserError, escape_control_characters, print_diagnostic, run_command
from rfcore._dataset.roles import Task
from rfcore.table_io.options import DATE_ORDERS, DECIMAL_MARKS
lazy from rfcore._notebook.output_directory import stage_output_files
lazy from rfcore._notebook.paths import NOTEBOOK_DIRECTORY
lazy from rfcore._notebook.spreadsheet import write_csv
lazy from rfcore.export import export_onnx
lazy from rfcore.report.model import load_model, predict
lazy from rfcore.report.options import ReportOptions
lazy from rfcore.report.outputs import FINDINGS, PAGE, write_report
lazy from rfcore.study.datasets import ROLE_OPTIONS, UserTable
lazy from rfcore.study.site import publish_reproduction
lazy from rfcore.table_io import ReadOptions, read_header

MODEL_HELP = "a report's model.rfcore, or a file written by rfcore.save"


def run_report(args: argparse.Namespace) -> None:
    output_directory = args.out or Path(f"{args.data.stem}-report")
    options = {field.name: getattr(args, field.name) for field in fields(ReportOptions)}
    read_options = _get_read_options(args)
    header = read_header(args.data, ReadOptions(**read_options))
    ReportOptions(**options).resolve_names(header)  # fails before a kernel starts
    write_report(args.data, output_directory, options | read_options)
    for line in (output_directory / FINDINGS).read_text().splitlines():
        print(escape_control_characters(line))
    print(f"\nOpen {output_directory / PAGE}")


def run_predict(args: argparse.Namespace) -> None:
    def compute_predictions() -> pd.DataFrame:
        model, read_options = load_model(args.model), ReadOptions(**_get_read_options(args))
        predictions, notes = predict(model, args.data, read_options, args.explain)
        for note in notes:
            print_diagnostic("note", note)
        return predictions

    if args.out is None:
        write_csv(compute_predictions(), sys.stdout.buffer)
        return
    with stage_output_files(args.out.parent, [args.out.name]) as staging_directory:
        write_csv(predictions := compute_predictions(), staging_directory / args.out.name)
    print(f"Wrote {len(predictions):,} predictions to {args.out}")


def run_export(args: argparse.Namespace) -> None:
    with stage_output_files(args.out.parent, [args.out.name]) as staging_directory:
        try:
            export_onnx(load_model(args.model), staging_directory / args.out.name)
        except (ValueError, ModuleNotFoundError) as error:
            raise UserError(str(error)) from error
    print(f"Wrote {args.out}")


def run_reproduce(args: argparse.Namespace) -> None:
    options = {name: value for name in ROLE_OPTIONS if (value := getattr(args, name))}
    options |= _get_read_options(args)
    if args.data is None and args.target is None and not options:
        publish_reproduction(args.out or Path("reproduction"), args.quick)
    elif args.data is None or args.target is None:
        raise UserError("A course on your own table needs both --data FILE and --target COLUMN.")
    else:
        table = UserTable(args.data, args.target, options)
        publish_reproduction(args.out or Path(f"{args.data.stem}-course"), args.quick, table)


def copy_notebooks(args: argparse.Namespace) -> None:
    names = [path.name for path in NOTEBOOK_DIRECTORY.glob("*.ipynb")]
    identical_names, *_ = filecmp.cmpfiles(NOTEBOOK_DIRECTORY, args.out, names, shallow=False)
    if new_names := set(names) - set(identical_names):
        with stage_output_files(args.out, new_names) as staging_directory:
            for name in new_names:
                shutil.copyfile(NOTEBOOK_DIRECTORY / name, staging_directory / name)
    print(f"The {len(names)} notebooks are in {args.out}. Open start.ipynb in JupyterLab.")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rfcore", description="Random forest studies.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        name: str, run: Callable[[argparse.Namespace], None], summary: str
    ) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=run)
        return subparser

    command = add_command("report", run_report, "Study a table, and save a report and a model.")
    _add_table_arguments(command)
    _add_report_arguments(command)

    command = add_command("predict", run_predict, "Score a table's rows with a saved model.")
    command.add_argument("model", type=Path, help=MODEL_HELP)
    _add_table_arguments(command)
    command.add_argument("--out", type=Path, metavar="FILE", help="a CSV file (default: stdout)")
    command.add_argument(
        "--explain", type=int, default=0, metavar="N", help="add N reasons to each row"
    )

    command = add_command("export", run_export, "Convert a saved model to ONNX.")
    command.add_argument("model", type=Path, help=MODEL_HELP)
    command.add_argument("--out", type=Path, required=True, metavar="FILE", help="an ONNX file")

    command = add_command("reproduce", run_reproduce, "Run the course on its data, or yours.")
    _add_reproduce_arguments(command)
    _add_table_arguments(command, "--data")

    command = add_command("notebooks", copy_notebooks, "Copy the notebooks, to edit them.")
    command.add_argument(
        "--out", type=Path, default="notebooks", metavar="DIR", help="default: notebooks"
    )
    return parser


def _add_reproduce_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help="default: reproduction, or DATA's stem + -course")
    add("--quick", action="store_true", help="a small trial run, with no check")
    add("--target", metavar="COLUMN", help="with --data, the column to predict")
    _add_column_arguments(parser)


def _add_column_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", choices=list(map(str, Task)), help="default: inferred from the target")
    for option, description in {
        "--drop": "exclude these columns",
        "--keep": "use these columns, even if they look like identifiers or free text",
        "--categorical": "read these as labels, even if they look like numbers or dates",
        "--numeric": "read these as numbers or dates, even if they look like codes or are text",
    }.items():
        add(option, action="extend", nargs="+", default=[], metavar="COLUMN", help=description)


def _add_report_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--out", type=Path, metavar="DIR", help="default: the file's stem plus -report")
    _add_column_arguments(parser)
    add("--group", metavar="COLUMN", help="hold out whole groups of this column")
    add("--time", metavar="COLUMN", help="hold out the latest rows by this column")
    add("--positive", metavar="CLASS", help="of two classes; default: yes, 1 or else the rarer")
    add("--threshold", type=float, help="the decision threshold; default: chosen out of bag")
    add("--cost-ratio", type=float, help="the cost of a miss over that of a false alarm")
    description = "constrain the prediction, as in debt=up or income=down"
    add("--monotonic", action="extend", nargs="+", default=[], metavar="RULE", help=description)
    add("--seed", type=int, default=1, help="default: 1")
    add("--time-budget", type=float, metavar="SECONDS", help="default: 12 to 300, by table size")


def _add_table_arguments(parser: argparse.ArgumentParser, name: str = "data") -> None:
    parser.add_argument(name, type=Path, help="a CSV, TSV, Excel or Parquet file")
    add = parser.add_argument_group("reading the file (rarely needed)").add_argument
    add("--sheet", metavar="NAME", help="default: the largest")
    add("--encoding", metavar="NAME", help="such as cp1250 or shift_jis")
    add("--delimiter", metavar="CHARACTER", help="the column separator, or 'tab' or 'space'")
    add("--header-row", type=int, metavar="N", help="the row of column names, counted from 1")
    add("--no-header", action="store_true", default=None, help="name the columns column 1, ...")
    add("--skip-rows", type=int, metavar="N", help="rows to skip under the header, such as units")
    add("--decimal", choices=DECIMAL_MARKS, help="the decimal mark, for numbers like 1,234")
    add("--dates", choices=DATE_ORDERS, help="the field order, for dates like 01/02/24")
    add("--first-year", type=int, metavar="YEAR", help="the earliest that a two-digit year can be")
    description = "codes for a missing value, such as -999, or COLUMN=-999 for one column"
    add("--missing", action="extend", nargs="+", metavar="CODE", help=description)


def _get_read_options(args: argparse.Namespace) -> dict:
    options = {field.name: getattr(args, field.name) for field in fields(ReadOptions)}
    return {name: value for name, value in options.items() if value is not None}


def main(argv: list[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    return run_command(lambda: args.run(args))


if __name__ == "__main__":
    sys.exit(main())
