import io
import stat
import sys
import tracemalloc
from compression import zstd
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import fixture_table
import numpy as np
import pandas as pd
import pytest

import rfcore
from rfcore import RandomForestClassifier, RandomForestRegressor
from rfcore._format.arrays import BLOCK_LENGTH, read_array, write_array
from rfcore._kernels.layout import SPLIT

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATES = pd.DatetimeIndex(["2020-01-01 09:00", "2021-06-01 17:30"])
FIXTURE_NAMES = sorted(path.stem for path in FIXTURES.glob("version-*.rfcore"))
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")


@pytest.fixture
def saved(mixed, tmp_path):
    forest = RandomForestClassifier(3, max_depth=3, random_state=0).fit(mixed[0], mixed[2])
    rfcore.save(forest, tmp_path / "forest")
    return tmp_path / "forest"


@pytest.mark.parametrize("labels", [None, object, str, bool, int])
def test_save_and_load_round_trip(mixed, tmp_path, labels):
    X, y, _ = mixed
    X = X.assign(band=pd.cut(X["size"], 3), day=pd.to_datetime(y, unit="D"))
    forest = RandomForestRegressor(
        np.int64(20), random_state=0, warm_start=True, category_order="global"
    )
    if labels:
        y = (y > 5).astype(str if labels is object else labels).astype(labels)
        forest = RandomForestClassifier(20, class_weight={y[0]: 2}, random_state=0, warm_start=True)
    weights = np.arange(len(X)) % 3
    rfcore.save(forest.fit(X, y, weights), tmp_path / "forest", notes={"by": ["me"]})
    loaded = rfcore.load(tmp_path / "forest")

    assert (loaded.get_params(), loaded.notes_) == (forest.get_params(), {"by": ["me"]})
    for view in (
        lambda f: f.predict(X),
        lambda f: f.oob_prediction_,
        lambda f: rfcore.oob_permutation_importance(f, X, y).to_numpy(),
        lambda f: f.set_params(n_estimators=30).fit(X, y, weights).oob_curve_,
    ):
        np.testing.assert_array_equal(view(loaded), view(forest), strict=True)


@pytest.mark.parametrize("settings", [{}, {"min_samples_split": 30}, {"min_samples_split": 999}])
@pytest.mark.parametrize("classify", [False, True])
def test_nodes_round_trip_at_half_size(mixed, tmp_path, settings, classify):
    estimator_class = RandomForestClassifier if classify else RandomForestRegressor
    forest = estimator_class(200, random_state=0, **{"min_samples_split": 2} | settings).fit(
        mixed[0], mixed[1 + classify]
    )
    rfcore.save(forest, tmp_path / "forest")
    trees, loaded = forest._fitted.trees, rfcore.load(tmp_path / "forest")._fitted.trees
    assert [part.tobytes() for part in loaded] == [part.tobytes() for part in trees]
    if not settings:
        assert (tmp_path / "forest").stat().st_size < 0.55 * sum(part.nbytes for part in trees)


@pytest.mark.parametrize(
    "classes",
    [
        pd.cut([20, 40], [18, 30, 65]),
        pd.cut([0.1, 0.7], [-np.inf, 0.5, np.inf], right=False),
        pd.cut(DATES, 2),
        pd.cut(pd.to_datetime(["2021-01-01", "2021-10-01"]).tz_localize("America/New_York"), 2),
        *(DATES, DATES.tz_localize("Asia/Tokyo"), DATES.date, DATES.time, DATES.to_period("W")),
        (DATES - DATES[0]).to_pytimedelta(),
        [Decimal("1.0"), Decimal(2)],
        [b"a", b"\xff"],
    ],
)
def test_class_labels_round_trip(tmp_path, classes):
    X, y = np.arange(20)[:, None], pd.Series(classes).repeat(10)
    forest = RandomForestClassifier(9, class_weight={y.to_numpy()[0]: 2}, random_state=0).fit(X, y)
    rfcore.save(forest, tmp_path / "forest")
    loaded = rfcore.load(tmp_path / "forest")
    assert loaded.class_weight == forest.class_weight
    assert list(loaded.predict([[0], [19]])) == list(classes)


def test_loaded_forest_checks_time_zone(tmp_path):
    forest = RandomForestRegressor(2).fit({"x": DATES.tz_localize("UTC")}, [0, 1])
    rfcore.save(forest, tmp_path / "forest")
    with pytest.raises(ValueError, match="without a time zone"):
        rfcore.load(tmp_path / "forest").predict({"x": DATES})


def test_unknown_time_zone_allows_prediction_and_warm_start():
    X = {"x": DATES.tz_localize("UTC")}
    forest = RandomForestRegressor(2, warm_start=True).fit(X, [0, 1])
    forest._fitted.schema.has_time_zone.clear()  # as after loading version 3
    assert forest.predict({"x": DATES}).tolist() == forest.predict(X).tolist()
    assert forest.set_params(n_estimators=3).fit(X, [0, 1]).n_estimators_ == 3


def test_version_1_file_loads():
    """The file's notes hold some rows, and what it predicted for them when it was saved."""
    forest = rfcore.load(FIXTURES / "version-1.rfcore")
    X = pd.DataFrame(forest.notes_["rows"])
    assert forest.predict(X).tolist() == forest.notes_["predictions"]
    assert forest.predict_quantiles(X).tolist() == forest.notes_["quantiles"]
    assert forest.inbag_counts()[:4].tolist() == forest.notes_["counts"]


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if name != "version-1"])
def test_fixture_predictions_and_warm_start_are_unchanged(name, tmp_path):
    rfcore.save(rfcore.load(FIXTURES / f"{name}.rfcore"), tmp_path / "again")
    forest, X = rfcore.load(tmp_path / "again"), fixture_table.X
    notes, classify = forest.notes_, name == "version-1-weighted"
    y, groups = (
        (fixture_table.LABEL, None) if classify else (fixture_table.AMOUNT, fixture_table.GROUPS)
    )
    assert (forest.predict_proba if classify else forest.predict)(X[:8]).tolist() == notes[
        "predictions"
    ]
    assert forest.oob_score_ == pytest.approx(notes["oob_score"], rel=1e-12)
    assert forest.inbag_counts()[:8].tolist() == notes["counts"]
    importance = rfcore.oob_permutation_importance(forest, X, y)["importance"]
    np.testing.assert_allclose(importance[["x", "town"]], notes["importance"])
    if not classify:
        np.testing.assert_allclose(forest.predict_quantiles(X[:8]), notes["quantiles"])
        assert [forest.max_features_, forest.min_samples_split_] == notes["chosen"]

    before = forest.predict_trees(X)
    forest.set_params(warm_start=True, n_estimators=5).fit(X, y, fixture_table.WEIGHTS, groups)
    np.testing.assert_array_equal(forest.predict_trees(X)[:, :3], before)
    assert forest.n_estimators_ == 5


def test_load_detects_truncation_and_corruption(saved):
    content = saved.read_bytes()
    for index in [*range(20), *range(20, len(content), 211), len(content) - 1]:
        for damaged in (
            content[:index],
            content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :],
        ):
            saved.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|not an rfcore forest|newer rfcore"):
                rfcore.load(saved)


def test_newer_format_version_raises_value_error(saved):
    saved.write_bytes(saved.read_bytes().replace(b"forest 4", b"forest 5", 1))
    with pytest.raises(ValueError, match="version 5, which needs a newer rfcore"):
        rfcore.load(saved)


@pytest.mark.parametrize(
    ("array", "field", "value"),
    [
        ("splits", "children", 0),
        ("splits", "children", 999),
        ("splits", "children", -999),
        ("splits", "feature", 5),
        ("first_levels", 0, 99),
        ("leaves", "example", 300),
        ("leaves", "output", 3),
        ("leaves", "continues", 1),
        ("starts", 1, 10**6),
    ],
)
def test_load_rejects_invalid_trees_with_valid_checksum(saved, array, field, value):
    forest = rfcore.load(saved)
    getattr(forest._fitted.trees, array)[field] = value
    rfcore.save(forest, saved)
    with pytest.raises(ValueError, match="damaged"):
        rfcore.load(saved)


@pytest.mark.parametrize("side", range(3))
@pytest.mark.parametrize("child", [0, 2, 999, -1, -999])
def test_load_rejects_children_that_are_not_a_tree(saved, side, child):
    forest = rfcore.load(saved)
    children = forest._fitted.trees.splits["children"]
    assert child not in children[0]
    children[0, side] = child
    rfcore.save(forest, saved)
    with pytest.raises(ValueError, match="does not describe a binary tree"):
        rfcore.load(saved)


@pytest.mark.parametrize("dtype", ["f8", "u2", "?", "U3", "M8[s]", SPLIT])
@pytest.mark.parametrize("shape", [(0,), (5, 0), (7, 3), (BLOCK_LENGTH + 1, 2)])
def test_array_round_trip(rng, dtype, shape):
    for array in np.zeros(shape, dtype), rng.integers(0, 999, shape).astype(dtype, order="F"):
        write_array(file := io.BytesIO(), array)
        file.seek(0)
        np.testing.assert_array_equal(read_array(file), array, strict=True)
        assert not file.read()


def make_array_file(descr, length, content):
    file, frame = io.BytesIO(), zstd.compress(content)
    header = {"descr": descr, "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(file, header)
    return io.BytesIO(file.getvalue() + len(frame).to_bytes(8, "little") + frame)


@pytest.mark.parametrize(
    ("descr", "length", "message"),
    [("<f8", 10**7, "declares"), ("|S9999999", 1, "declares"), ("|O", 1, "Python objects")],
)
def test_read_array_rejects_excessive_size_and_objects(descr, length, message):
    with pytest.raises(ValueError, match=message):
        read_array(make_array_file(descr, length, bytes(10**7)))


def test_read_array_decompresses_only_declared_size():
    file = make_array_file("<f8", 10, bytes(10**7))
    tracemalloc.start()
    array, (_, peak_bytes) = read_array(file), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert array.tolist() == [0] * 10
    assert peak_bytes < 10**6


@requires_posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_save_keeps_mode_and_symlink(saved, mode):
    saved.chmod(mode)
    (link := saved.with_name("link")).symlink_to(saved.name)
    for path in saved, link:
        rfcore.save(rfcore.load(saved), path, notes={"name": path.name})
        assert rfcore.load(saved).notes_ == {"name": path.name}
        assert stat.S_IMODE(saved.stat().st_mode) == mode
    assert link.is_symlink()


def test_failed_save_keeps_existing_file(saved):
    before, forest = saved.read_bytes(), rfcore.load(saved)
    forest._fitted = replace(forest._fitted, curve=np.array([object()]))  # fails midway
    with pytest.raises(TypeError, match="array of references"):
        rfcore.save(forest, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_save_to_locked_file_raises_and_keeps_it(saved, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(13, "Access is denied")  # as on Windows

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with pytest.raises(PermissionError, match=r"Cannot replace .*forest: close"):
        rfcore.save(rfcore.load(saved), saved, notes={"new": True})
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saved_file_has_default_permissions(saved):
    saved.with_name("usual").touch()
    assert saved.stat().st_mode == saved.with_name("usual").stat().st_mode


def test_save_to_missing_directory_names_the_directory(tmp_path):
    forest = RandomForestRegressor(2).fit([[0], [1]], [0, 1])
    with pytest.raises(FileNotFoundError, match=r"absent'$"):
        rfcore.save(forest, tmp_path / "absent/forest")
