import json
import sys

import pytest

from rfcore._command import UserError
from rfcore._notebook import runner
from rfcore._notebook.run_notebook import parse_parameters


def test_parameters_keep_their_types_and_are_escaped(tmp_path, write_notebook):
    value = ["2024", 2024, False, None, {"a": [0.5]}, '"\n!echo {x} $HOME \\ <b>é']
    directory = tmp_path / "a {directory} with spaces"
    code = "import json, pathlib; pathlib.Path('seen.json').write_text(json.dumps(value))"
    runner.execute_notebook(
        write_notebook(tmp_path / "n.ipynb", code), directory / "n.ipynb", {"value": value}
    )
    assert (directory / "seen.json").read_text() == json.dumps(value)


def test_kernel_uses_this_interpreter_despite_registered_kernels(
    tmp_path, write_notebook, monkeypatch
):
    kernel = tmp_path / "kernels" / "python3"
    kernel.mkdir(parents=True)
    spec = {"argv": ["false"], "display_name": "Elsewhere", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    code = "import sys; print(sys.executable)"
    runner.execute_notebook(write_notebook(tmp_path / "n.ipynb", code), tmp_path / "out.ipynb")
    assert (
        runner.read_notebook(tmp_path / "out.ipynb").cells[-1].outputs[0].text
        == f"{sys.executable}\n"
    )


def test_unknown_parameter_raises(tmp_path, write_notebook):
    notebook = write_notebook(tmp_path / "n.ipynb", parameters="seeds: list = [1]\ntrees = 5")
    with pytest.raises(runner.NotebookError, match="no parameter 'seed'; it has seeds, trees"):
        runner.execute_notebook(notebook, tmp_path / "out.ipynb", {"seed": 1})


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", r"n.ipynb failed in cell \[2\]: ZeroDivisionError"),
        ("import os; os._exit(1)", "kernel of n.ipynb died"),
    ],
)
def test_failure_raises_and_writes_no_notebook(tmp_path, write_notebook, code, message):
    with pytest.raises(runner.NotebookError, match=message):
        runner.execute_notebook(write_notebook(tmp_path / "n.ipynb", code), tmp_path / "out.ipynb")
    assert not (tmp_path / "out.ipynb").exists()


def test_user_error_is_raised_again_by_type_not_by_name(tmp_path, write_notebook):
    code = "from rfcore._command import UserError\nclass Bad(UserError): ...\nraise Bad('no rows')"
    with pytest.raises(UserError, match=r"^no rows$"):
        runner.execute_notebook(write_notebook(tmp_path / "n.ipynb", code), tmp_path / "out.ipynb")


def test_kernel_uses_ipc_and_ignores_startup_files(tmp_path, write_notebook, monkeypatch):
    startup_path = tmp_path / "profile_default/startup/00.py"
    startup_path.parent.mkdir(parents=True)
    startup_path.write_text("startup_ran = True")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONSTARTUP", str(startup_path))
    code = "print('startup_ran' in globals(), get_ipython().kernel.parent.transport)"
    runner.execute_notebook(write_notebook(tmp_path / "n.ipynb", code), tmp_path / "out.ipynb")
    output = runner.read_notebook(tmp_path / "out.ipynb").cells[-1].outputs[0].text
    assert output == f"False {'tcp' if sys.platform == 'win32' else 'ipc'}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("1e-3", 0.001), ("-2", -2), (".5", 0.5), ("1_000", 1000), ("0", 0)],
        *[("false", False), ("True", True), ("None", None), ("null", None)],
        *(
            (text, text)
            for text in ["no", "on", "010", "00", "0x1F", "1:30", "2024-01-31", "churn"]
        ),
        ("\"'2024'\"", "2024"),
        ("[1,no,1e3]", [1, "no", 1000.0]),
        ("'{x: [0.5, 010]}'", {"x": [0.5, "010"]}),
    ],
)
def test_parse_parameters_keeps_the_typed_value(text, expected):
    assert repr(parse_parameters(f"value={text}")) == repr({"value": expected})


@pytest.mark.parametrize("text", ["seeds=[1, 2]", "seeds", "seeds=", "name='open"])
def test_parse_parameters_rejects_malformed_pairs(text):
    with pytest.raises(runner.NotebookError, match="expected name=value"):
        parse_parameters(text)
