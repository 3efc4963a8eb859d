"""Type aliases for the arguments of the public functions."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._kernels.layout import Array

type TableLike = pd.DataFrame | ArrayLike  # also sparse, dicts, or a table with `to_pandas`
type RandomSeed = int | np.random.RandomState | None
type ScoreFunction = Callable[[Array, Array], float]  # of y_true and y_pred
