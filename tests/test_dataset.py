"""load_dataset: the target, the task and the dropped columns."""

import numpy as np
import pandas as pd
import pytest

from rfcore._dataset import ColumnRoles, DropReason, Task, load_dataset
from rfcore.table_io import InputError


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)).round(4), columns=["a", "b", "price"])
    return table.assign(price=table.price + table.a, shop=rng.choice(list("pqrstuvw"), 300))


@pytest.fixture
def load(tmp_path):
    def write_and_load(frame, target="price", **roles):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return load_dataset(tmp_path / "table.csv", ColumnRoles(target=target, **roles))

    return write_and_load


def test_identifiers_constants_and_free_text_are_dropped_unless_kept(load, table, rng):
    table = table.assign(
        customerID=rng.choice(10**8, 300, replace=False),
        counter=rng.permutation(2000)[:300],  # a saved index, filtered and shuffled
        name=[f"person {i}" for i in range(300)],
        notes=[f"called back on day {i}" for i in range(300)],
        country="NZ",
        blank="",
        amount_paid=rng.choice(10**8, 300),
    )
    assert load(pd.concat([table, table[:99]])).dropped == {
        **dict.fromkeys(["customerID", "counter", "name"], DropReason.ROW_IDENTIFIER),
        **dict.fromkeys(["country", "blank"], DropReason.CONSTANT),
        "notes": DropReason.FREE_TEXT,
    }
    dataset = load(table, keep=["Counter"], drop=["amount paid", "b"])
    assert list(dataset.X) == ["a", "counter", "shop"]


@pytest.mark.parametrize("name", ["air_quality_index", "nr_employed", "Medicaid", "shop_id"])
def test_integer_column_with_repeats_is_kept_whatever_its_name(load, table, name):
    assert load(table.assign(**{name: (table.a * 40).round()})).X[name].dtype == float


def test_class_labels_keep_their_spelling(load, table):
    assert set(load(table.assign(price=["007", "010"] * 150)).y) == {"007", "010"}


def test_few_integers_are_classes_unless_task_is_given(load, table):
    table = table.assign(price=table.price.round().clip(-1, 1))
    assert load(table).task is Task.CLASSIFICATION
    assert load(table, task="regression").task is Task.REGRESSION


def test_suspected_code_in_target_raises_unless_confirmed(load, table):
    table.loc[:9, "price"] = -999
    with pytest.raises(InputError, match=r"--missing 'price=-999'.*--numeric 'price'"):
        load(table)
    assert load(table, numeric=["price"]).y.min() == -999


@pytest.mark.parametrize("task", [None, "classification"])
def test_symbol_among_numbered_classes_is_missing(load, table, task):
    assert set(load(table.assign(price=["1", "2", ":"] * 100), task=task).y) == {"1", "2"}


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({}, {"target": "prise"}, "'price'"),
        ({"price": "yes"}, {}, "always 'yes'"),
        ({"price": "NA"}, {}, "a value in 0 rows"),
        ({}, {"task": "classification"}, "300 labels"),
        ({}, {"task": "ranking"}, "--task must be regression or classification"),
        ({}, {"target": "shop", "task": "regression"}, "needs numbers"),
        ({}, {"drop": ["a", "b", "shop"]}, "No column is left"),
        ({}, {"time": "shop"}, "needs dates or numbers"),
        ({}, {"time": "a", "group": "shop"}, "mutually exclusive"),
        ({}, {"group": "price"}, "is the target"),
    ],
)
def test_unusable_input_raises_input_error(load, table, columns, roles, message):
    with pytest.raises(InputError, match=message):
        load(table.assign(**columns), **roles)
