"""The help text that the two estimators share."""

import inspect
import textwrap

PARAMETERS = """\
n_estimators : int, default 500
    The number of trees (ranger's num.trees). More trees cost time, but do not overfit.
max_features : int, float, str or None, default "oob"
    mtry, the number of candidate features per split: a count; a fraction; "third" or "sqrt", the
    textbook values for regression and classification; "log2"; or None for all, which is bagging.
    With "oob", small pilot forests select it by out-of-bag error.
min_samples_split : int, float or "oob", default "oob"
    The minimum rows to split a node, as a count or a fraction: the chapters' node size, plus one.
    The textbook values are 6 for regression and 2 for classification. Repeated draws count. With
    "oob", the pilot selects it.
splitter : {"best", "random", "conditional"}, default "best"
    The split rule. "random" draws one threshold per feature, as in extremely randomized trees.
    "conditional" selects the feature by a test of independence, and then its best threshold.
redraw_features : bool, default True
    If no candidate feature can split a node, draw further features until one can.
min_samples_leaf : int or float, default 1
    The minimum rows in a leaf, as a count or a fraction (h2o's min_rows). Repeated draws count.
min_weight_fraction_leaf : float, default 0
    The minimum weight in a leaf, as a fraction of a tree's expected total weight.
max_depth : int, optional
    The maximum number of splits between the root and a leaf.
max_leaf_nodes : int, optional
    The maximum number of leaves in a tree, which is then grown best-first.
bootstrap : bool, default True
    The sampling scheme: with replacement, or without (ranger's replace).
max_samples : int, float, None or "oob", default "oob"
    Each tree's sample size, as a count or a fraction (ranger's sample.fraction); of groups, if
    `fit` gets them. None is all, so subsampling is `bootstrap=False, max_samples=0.8`.
    A bootstrap sample of rows can be larger than the table, as with 1.5. "oob" is all, unless the
    pilot finds that fewer are as accurate; see `max_bins`.
categorical_features : array-like of bool, int or str, or "from_dtype", optional
    Columns to treat as unordered categories, even if numeric: a boolean mask, column indices,
    column names, or "from_dtype" for all of categorical dtype. NaN is a missing value. Other
    columns of strings or of categorical dtype are still detected automatically.
category_order : {"in_bag", "global"}, default "in_bag"
    Each tree orders a category's levels by its in-bag rows; or they are ordered once, as by
    ranger's respect.unordered.factors="order", which makes out-of-bag error optimistic.
max_bins : int, None or "oob", default "oob"
    The maximum number of bins per numeric column; with None, every threshold is evaluated. "oob"
    is None, unless the pilot finds that bins are as accurate. It tries them, and smaller samples,
    from 100,000 rows, if `min_samples_split` is "oob" and `splitter` is "best".
monotonic_cst : list of int or dict, optional
    Monotonic constraints, for each feature or by column name: 1 if the prediction must never fall
    as the feature rises, -1 if it must never rise, and 0 for none. With two classes they apply to
    the probability of `classes_[1]`. More classes and unordered categories are not supported.
    Missing values have no order, and `predict_quantiles` is not constrained.
n_iter_no_change : int, optional
    Early stopping (h2o's stopping_rounds): stop when no moving average of OOB error over this many
    trees has decreased by `tol`.
tol : float, default 0.005
    The relative decrease for early stopping (h2o's stopping_tolerance).
warm_start : bool, default False
    Let `fit` add trees, for the same data and parameters. The result equals one larger fit.
oob_score : bool or callable, default False
    Out-of-bag results are always computed. True warns of rows that have none. A function of y and
    the OOB predictions defines `oob_score_`, and the default score of a search.
random_state : int or RandomState, optional
    The seed. The forest does not depend on the number of threads.
n_jobs : int, optional
    Threads. By default all usable cores, within OMP_NUM_THREADS; one inside a joblib worker.
verbose : int, optional
    The progress bar: 1 always, 0 never; by default after two seconds, in a terminal or notebook.
ccp_alpha, min_impurity_decrease
    Accepted for compatibility with scikit-learn, at their default values only.
"""

_DOCSTRING_TEMPLATE = """\
{summary}

Parameters
----------
{parameters}

Attributes
----------
{attributes}
"""


def add_shared_help[Estimator: type](estimator: Estimator) -> Estimator:
    """Put the shared parameters before the docstring's own, and list the properties after them."""
    summary, _, own_parameters = inspect.cleandoc(estimator.__doc__ or "").partition(
        "\n\nParameters\n----------\n"
    )
    attributes = [
        f"{name}\n{textwrap.indent(inspect.getdoc(member) or '', '    ')}"
        for name, member in inspect.getmembers(estimator)
        if isinstance(member, property) and name.endswith("_") and not name.startswith("_")
    ]
    estimator.__doc__ = _DOCSTRING_TEMPLATE.format(
        summary=summary, parameters=PARAMETERS + own_parameters, attributes="\n".join(attributes)
    )
    return estimator
