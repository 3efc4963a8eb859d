"""The package's lazy imports must behave like eager ones."""

import pickle

import pytest

import rfcore


def run_code(python, code):
    output, errors = python(code).communicate()
    assert not errors
    return output.split()


def test_dir_lists_public_names_before_they_are_imported(python):
    names = run_code(python, "import rfcore; print(*dir(rfcore))")
    assert set(rfcore.__all__) <= set(names)
    assert all(hasattr(rfcore, name) for name in names)


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'RandomForest'"):
        _ = rfcore.RandomForest


def test_pickle_loads_in_a_new_process(python):
    saved = pickle.dumps(rfcore.RandomForestRegressor(7))
    assert run_code(python, f"import pickle; print(pickle.loads({saved!r}).n_estimators)") == ["7"]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_termination_signal_unwinds_a_command(python, name):
    process = python(
        "import signal, sys; from rfcore._command import run_command\n"
        f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
        f"sys.exit(run_command(lambda: signal.raise_signal(signal.{name})))"
    )
    assert "interrupted" in process.communicate()[1]
    assert process.returncode == 130
