"""Migration of a file's fields from an earlier format version to the current one."""

import numpy as np

from .arrays import Arrays
from .fields import Header
from .version_3 import read_nodes


def migrate_fields(header: Header, arrays: Arrays, version: int) -> tuple[Header, Arrays]:
    if version == 1:
        header, arrays = migrate_version_1(header, arrays)
    if version == 3:  # the only version without record arrays
        arrays["splits"], arrays["leaves"] = read_nodes(arrays)
    if version <= 3:
        header, arrays = migrate_version_3(header, arrays)
    return header, arrays


def migrate_version_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """Version 1 has no groups, pilot, quantile calibration ranks or leaf weights."""
    min_samples_split, max_depth, max_leaf_nodes, max_bins = header["recipe"]
    n_cells = len(arrays["target"]) * len(header["schema"]["names"])
    header = header | {
        "tree_params": header["rules"] | {"n_groups": 0},
        "stopping": {
            "min_samples_split": min_samples_split,
            "max_depth": max_depth,
            "max_leaf_nodes": max_leaf_nodes,
        },
        "chosen": {},
        "max_bins": max_bins or None,
        "fingerprint": {"checksum": header["fingerprint"], "step": 1 + n_cells // 100_000},
    }
    arrays = arrays | {
        "groups": np.empty(0, np.int32),
        "leaf_weights": np.empty((len(arrays["leaves"]), 0)),
        "oob_totals": arrays["totals"],
        "n_oob_trees": arrays["voters"],
        "oob_classes": arrays["leaders"],
        "oob_losses": arrays["losses"],
        "example_ranks": np.empty((0, 2), np.int32),
    }
    return header, arrays


def migrate_version_3(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """Add the fields that are new in version 4, with values that keep the file's predictions."""
    header["has_time_zone"] = []  # unknown, so not checked
    header["text_types"] = []  # strings must be plain numbers or ISO 8601
    arrays = arrays | {"sample_distances": np.empty(0)}  # quantiles have no conformal tails
    header = header | {
        "tree_params": header["tree_params"] | {"is_monotonic": False},
        "directions": [0] * len(header["schema"]["names"]),
        "trend": None,
    }
    return header | _read_report_notes(header, arrays), arrays


def _read_report_notes(header: Header, arrays: Arrays) -> Header:
    """Until version 4, a report's decision rule and pooled columns were only in its notes."""
    notes, schema = header["notes"], header["schema"]
    if not (isinstance(notes, dict) and {"target", "columns", "identifiers"} <= notes.keys()):
        notes = {}  # a user's own notes never affect predictions
    rule = {"interval_margin": notes.get("widening", 0.0)}
    if notes.get("positive") is not None:
        classes = header["labels"] or arrays["classes"].tolist()
        rule = {"positive_index": classes.index(notes["positive"]), "threshold": notes["threshold"]}
    columns = map(schema["names"].index, notes.get("pooled", []))
    pooled_levels = [(j, "(rare)") for j in columns if "(rare)" in schema["levels"][str(j)]]
    return {"decision_rule": rule, "pooled_levels": pooled_levels}
