import numpy as np
import pandas as pd
import pytest

from benchmarks import accuracy, peers, speed, timing

RESULTS = pd.DataFrame({"rfcore": [1.0], "oneDAL": 2.0, "scikit-learn": 8.0, "ranger": 4.0})


def test_speedup_is_relative_to_the_fastest_peer(set_missing_peers):
    set_missing_peers()
    assert timing.add_speedup(RESULTS, speed.FIT_PEERS)["speed-up"].item() == 2


@pytest.mark.parametrize("peer", speed.FIT_PEERS, ids=lambda peer: peer.name)
def test_speedup_is_not_computed_when_a_peer_is_missing(set_missing_peers, peer):
    set_missing_peers(peer)
    assert "speed-up" not in timing.add_speedup(RESULTS.drop(columns=peer.name), speed.FIT_PEERS)


def test_best_peer_error_ratio_requires_both_peer_forests(set_missing_peers):
    set_missing_peers()
    assert accuracy.compute_error_ratios(RESULTS)["best peer forest"].item() == 0.25
    set_missing_peers(peers.RANGER)
    assert "best peer forest" not in accuracy.compute_error_ratios(RESULTS.drop(columns="ranger"))


def test_interleaved_timings_exclude_warm_up_and_limit_long_runs_to_two_rounds():
    timers = {"warm-up": iter([30, 2, 1]).__next__, "long": iter([9, 8, 7]).__next__}
    assert timing.run_interleaved_timings(timers, 3)[0].to_dict() == {"warm-up": 1, "long": 8}


@pytest.mark.parametrize(
    ("y", "predictions", "expected"),
    [
        ([1.0, 2.0, 9.0], {0: [2.0, 5.0, np.nan]}, (1 + 9) / 2),
        (["a", "b"], {"b": [0.2, 0.6], "a": [0.8, 0.4]}, (2 * 0.2**2 + 2 * 0.4**2) / 2),
        (["a", "a"], {"a": [0.8, np.nan], "b": [0.2, np.nan]}, 2 * 0.2**2),
        (["a", "unseen"], {"a": [1.0, 0.5], "b": [0.0, 0.5]}, (1 + 2 * 0.5**2) / 2),
    ],
)
def test_loss_is_mse_or_brier_score_summed_over_classes(y, predictions, expected):
    y = pd.Series(y, index=range(10, 10 + len(y)))
    assert accuracy.compute_loss(y, pd.DataFrame(predictions)) == pytest.approx(expected)


def test_interval_score_matches_winklers_definition(rng):
    y, low = rng.normal(size=(2, 100))
    high = low + rng.random(100)
    expected = np.mean(high - low + 2 / 0.1 * np.abs(y - y.clip(low, high)))
    assert accuracy.compute_interval_score(y, low, high, 0.1) == pytest.approx(expected)
