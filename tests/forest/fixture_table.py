"""The rows behind the saved forests in fixtures/, whose notes hold what they answered."""

from pathlib import Path

import numpy as np
import pandas as pd

import rfcore
from rfcore._format.fields import VERSION

_I = np.arange(150)
X = pd.DataFrame(np.zeros((150, 700))).add_prefix("z")  # so many cells that version 1 sampled them
X = X.assign(
    x=np.where(_I % 9, _I * 37 % 101, np.nan), town=np.array(list("abcd"))[_I * _I % 7 % 4]
)
AMOUNT = X["x"].fillna(0).to_numpy() + 30 * (X["town"] == "a").to_numpy() + _I % 13
LABEL = np.where(AMOUNT > 70, "yes", "no")
WEIGHTS, GROUPS = _I % 4, _I // 5


def write_fixture():
    """Save a forest in the current format version, with its results as notes."""
    forest = rfcore.RandomForestRegressor(3, random_state=0).fit(X, AMOUNT, WEIGHTS, GROUPS)
    importance = rfcore.oob_permutation_importance(forest, X, AMOUNT)["importance"]
    notes = {
        "predictions": forest.predict(X[:8]).tolist(),
        "quantiles": forest.predict_quantiles(X[:8]).tolist(),
        "oob_score": forest.oob_score_,
        "counts": forest.inbag_counts()[:8].tolist(),
        "importance": importance[["x", "town"]].tolist(),
        "chosen": [forest.max_features_, forest.min_samples_split_],
    }
    rfcore.save(forest, Path(__file__).parents[1] / f"fixtures/version-{VERSION}.rfcore", notes)


if __name__ == "__main__":
    write_fixture()
