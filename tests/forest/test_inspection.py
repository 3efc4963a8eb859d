import pytest

from rfcore import RandomForestClassifier, summary, tree_shapes, tree_table


def test_tree_shapes_and_summary_match_tree_table(mixed):
    X, _, y = mixed
    forest = RandomForestClassifier(4, max_depth=6, min_samples_leaf=3, random_state=0).fit(X, y)
    for i, shape in tree_shapes(forest).iterrows():
        table = tree_table(forest, i)
        assert (shape["depth"], shape["leaves"]) == (table["depth"].max(), table["leaf"].count())
    summary_table = summary(forest).squeeze()
    assert summary_table["Depth"].endswith("to 6)")
    assert summary_table["Rows never out of bag"] == str(forest.inbag_counts().all(axis=1).sum())
    with pytest.raises(IndexError, match="from -4 to 3; got 4"):
        tree_table(forest, 4)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_summary_marks_weighted_results(mixed, class_weight):
    forest = RandomForestClassifier(4, class_weight=class_weight).fit(mixed[0], mixed[0].index < 50)
    results = summary(forest).squeeze()[["OOB error rate", "OOB score"]]
    assert results.str.endswith("(weighted)").tolist() == [class_weight is not None] * 2
