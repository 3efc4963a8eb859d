"""Subtotals are skipped on the evidence of their values, and records are never skipped."""

import numpy as np
import pandas as pd
import pytest
from tables import assert_reads_as, flats


@pytest.mark.parametrize("label", ["Total", "All", "", "{} gesamt"])
@pytest.mark.parametrize("columns", [["size", "rooms", "price"], ["price"], ["rooms"]])
@pytest.mark.parametrize("has_grand_total", [False, True])
def test_subtotals_are_skipped(cells, label, columns, has_grand_total):
    table = flats(150).sort_values("city", ignore_index=True)[["city", *columns]]

    def compute_total(block, name):
        return block[columns].sum().round(2).to_frame().T.assign(city=label.format(name))

    parts = [
        p for name, block in table.groupby("city") for p in (block, compute_total(block, name))
    ]
    parts += [compute_total(table, "World")] * has_grand_total
    result = cells(pd.concat(parts).to_csv(index=False))
    assert_reads_as(result, table)
    assert len(result.notes) == 3 + has_grand_total


def test_totals_above_their_blocks_are_skipped(cells):
    table = flats(60)

    def compute_total(block):
        return block.sum(numeric_only=True).round(2).to_frame().T.assign(city="All")[list(table)]

    parts = [part for block in (table[:25], table[25:]) for part in (compute_total(block), block)]
    assert_reads_as(cells(pd.concat([compute_total(table), *parts]).to_csv(index=False)), table)


@pytest.mark.parametrize("seed", range(20))
def test_changes_that_equal_their_running_sum_are_kept(cells, seed):
    levels = np.random.default_rng(seed).uniform(4, 7, 60).round(1).astype("f4").astype(float)
    levels[30] = 2 * levels[29] - levels[0]
    table = pd.DataFrame({"year": range(1951, 2010), "change": np.diff(levels)})
    assert len(cells(table.assign(gap=1e3 / table.year).to_csv(index=False)).text) == 59


def test_subtotals_of_one_and_two_rows_are_skipped(cells):
    table = flats(23)
    blocks = [table[:10], table[10:11], table[11:13], table[13:]]
    totals = [b.sum(numeric_only=True).round(2).to_frame().T.assign(city="Sum") for b in blocks]
    parts = [part for pair in zip(blocks, totals, strict=True) for part in pair]
    assert_reads_as(cells(pd.concat(parts).to_csv(index=False)), table)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(30, 1), (300, 2), (100, 12)])
def test_random_records_are_all_kept(cells, seed, shape):
    rng = np.random.default_rng(seed)
    for values in (
        rng.poisson(2, shape),
        rng.integers(-1, 2, shape),
        rng.integers(1, 1000, shape),
        rng.normal(size=shape).round(2),
        np.sort(rng.lognormal(3, 2, shape).round(1), axis=0),
        rng.integers(1, 4, (shape[0], 1)) * rng.uniform(5, 50, shape[1]).round(2),
    ):
        table = pd.DataFrame(values).add_prefix("x").assign(name=range(shape[0]))
        table["name"] = "name" + table["name"].astype(str)
        assert len(cells(table.to_csv(index=False)).text) == shape[0]
