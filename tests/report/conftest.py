import pytest

from rfcore._dataset import load_dataset
from rfcore.report.analysis import analyze_file
from rfcore.report.conclusions import draw_conclusions
from rfcore.report.options import ReportOptions
from rfcore.report.problem import define_problem
from rfcore.table_io import ReadOptions


@pytest.fixture
def write_table(tmp_path):
    def write(frame):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return write


@pytest.fixture
def load_problem(write_table):
    """Return a function from a DataFrame and options to a Problem and its Dataset."""

    def load(frame, target="y", time_budget=0.6, **options):
        options = ReportOptions(target=target, time_budget=time_budget, **options)
        dataset = load_dataset(write_table(frame), options)
        return define_problem(dataset, options), dataset

    return load


@pytest.fixture
def conclude(load_problem):
    return lambda frame, **options: draw_conclusions(*load_problem(frame, **options))


@pytest.fixture
def analyze(write_table):
    def run(frame, target="y", time_budget=0.3, **options):
        options = ReportOptions(target=target, time_budget=time_budget, **options)
        return analyze_file(write_table(frame), options, ReadOptions())

    return run
