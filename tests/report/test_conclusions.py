"""The conclusions on tables whose truth is known, as rates over seeds 1 to n."""

from dataclasses import replace

import numpy as np
import planted
import pytest

from rfcore.report.splits import SplitKind

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of levels that are new in a fold

SEED_COUNT = 20
MIN_RATE = 0.9
with_seed_counts = pytest.mark.parametrize(
    "seed_count", [1, pytest.param(SEED_COUNT, marks=pytest.mark.slow)]
)
COVERAGE = {}  # by generator and seed; it saves the coverage test from fitting the forests again


@pytest.fixture
def run_seeds(conclude):
    def run(make, seed_count):
        for seed in range(1, seed_count + 1):
            truth = make(np.random.default_rng(seed))
            yield conclude(truth.table, seed=seed, **truth.options), truth

    return run


def get_features(conclusions, condition):
    return set(conclusions.ranking.query(condition)["feature"].explode())


def assert_rates(checks):
    rates = {name: np.mean([check[name] for check in checks]) for name in checks[0]}
    assert min(rates.values()) >= MIN_RATE, rates


def record_coverage(make, conclusions):
    """Check the interval against the tested forests' mean score on a large fresh sample."""
    evaluation, fresh = conclusions.strictest, make(np.random.default_rng(0), 10_000).table
    fresh = fresh.astype(dict.fromkeys(fresh.select_dtypes(bool), str)).reset_index(drop=True)
    problem = evaluation.problem
    problem = replace(problem, X=fresh[problem.X.columns], y=fresh["y"])
    scores = [problem.score(problem.predict(m.forest, fresh.index)) for m in evaluation.models]
    is_covered = evaluation.score.low <= np.mean(scores) <= evaluation.score.high
    COVERAGE[make, problem.options.seed] = is_covered


@with_seed_counts
@pytest.mark.parametrize("make", planted.WITH_SIGNAL)
def test_causes_are_named_and_model_beats_baseline(run_seeds, make, seed_count):
    checks = []
    for conclusions, (_, causes, _, weak_causes) in run_seeds(make, seed_count):
        ranked_features = conclusions.ranking["feature"].explode()
        certain = get_features(conclusions, "certain")
        group = conclusions.independent and conclusions.independent.problem.split.column
        checks.append(
            {
                "causes rank first": set(ranked_features[: len(causes)]) == causes,
                "causes are certain": causes <= certain,
                "only causes are certain": certain <= causes | weak_causes,
                "only causes are named": get_features(conclusions, "important")
                <= causes | weak_causes,
                "beats baseline": conclusions.strictest.beats_baseline,
                "group is right": group == ("who" if make is planted.make_panel else None),
            }
        )
        if seed_count > 1 and make is not planted.make_drift:
            record_coverage(make, conclusions)
    assert_rates(checks)


@pytest.mark.slow
def test_interval_covers_score_on_fresh_sample(run_seeds):
    for make in set(planted.WITH_SIGNAL) - {planted.make_drift}:  # whose score has no fixed value
        if (make, SEED_COUNT) not in COVERAGE:
            for conclusions, _ in run_seeds(make, SEED_COUNT):
                record_coverage(make, conclusions)
    tolerance = 3 * (0.95 * 0.05 / len(COVERAGE)) ** 0.5
    assert np.mean(list(COVERAGE.values())) == pytest.approx(0.95, abs=tolerance)


@pytest.mark.slow
def test_noise_rarely_beats_baseline_or_names_a_feature(run_seeds):
    rates = {}
    for make in planted.WITHOUT_SIGNAL:
        errors = [
            (conclusions.strictest.beats_baseline, conclusions.ranking["important"].any())
            for conclusions, _ in run_seeds(make, SEED_COUNT)
        ]
        rates[make.__name__] = np.mean(errors, axis=0)
    assert np.mean(list(rates.values()), axis=0).max() <= 0.1, rates
    assert np.max(list(rates.values())) <= 0.15, rates


def check_fares(conclusions):
    reduced = conclusions.without_dominant
    return {
        "dominant": conclusions.dominant_features == ["km"],
        "with": conclusions.main.score.value > 0.98,
        "without": bool(reduced) and abs(reduced.score.value) < 0.1 and not reduced.beats_baseline,
    }


def check_visits(conclusions):
    return {
        "group": conclusions.strictest.problem.split.column == "patient",
        "known patients": conclusions.main.score.value > 0.4,
        "new patients": conclusions.strictest.score.value < 0.1,
    }


def check_mistyped_labels(conclusions):
    return {"AUC": conclusions.main.score.value > 0.9}


def check_small_effects(conclusions):
    return {"named": len(get_features(conclusions, "important") & set("abcde")) >= 4}


def check_level_shift(conclusions):
    """The best R² is 0.84. Training on all history would give about -3."""
    return {
        "score": conclusions.main.score.value > 0.75,
        "recent mean": conclusions.main.baseline_score > -0.05,
        "history": conclusions.main.models[0].history_fraction < 1,
    }


def check_five_cities(conclusions):
    split = conclusions.main.problem.split
    return {
        "each in turn": split.kind is SplitKind.GROUPS and split.fold_count == 5,
        "named": get_features(conclusions, "important") == {"dew_point"},
    }


CHECKS = {
    planted.make_fares: check_fares,
    planted.make_visits: check_visits,
    planted.make_mistyped_labels: check_mistyped_labels,
    planted.make_small_effects: check_small_effects,
    planted.make_level_shift: check_level_shift,
    planted.make_five_cities: check_five_cities,
}


@pytest.mark.parametrize("seed_count", [1, pytest.param(10, marks=pytest.mark.slow)])
@pytest.mark.parametrize("make", CHECKS)
def test_conclusions_match_planted_truth(run_seeds, make, seed_count):
    assert_rates([CHECKS[make](conclusions) for conclusions, _ in run_seeds(make, seed_count)])
