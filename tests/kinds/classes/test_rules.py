import numpy as np
import pytest

import alma_models as alma
from tests.helpers import read


def test_majority_gives_shares_and_flags_ties():
    result = alma.aggregate(read("a:u=x a:v=x a:w=z b:u=y b:v=z c:u="), "majority")
    assert result.labels["label"].tolist() == ["x", "y", "x"]
    assert result.labels["tie"].tolist() == [False, True, True]
    np.testing.assert_allclose(result.probabilities.loc["a"], [2 / 3, 0, 1 / 3])


@pytest.mark.parametrize(
    ("rule", "for_x", "for_y"),
    [
        ("bias_difference", 1 + 4 / 6 - 1, 1 + 1 / 6 - 1 / 3),
        ("bias_ratio", 4 / 6, (1 / 6) / (1 / 3)),
    ],
)
def test_bias_rules_by_hand(rule, for_x, for_y):
    result = alma.aggregate(read("a:u=x b:u=x c:u=x a:v=y b:v=x c:v=z"), rule)
    np.testing.assert_allclose(
        result.probabilities.loc["a"], np.array([for_x, for_y, 0]) / (for_x + for_y)
    )


def naive_greedy(data, tolerance):
    """The rule as it is stated, recounting everything at every turn."""
    item, coder, label = data.codes[:3]
    wrong, decided = np.zeros(len(data.coders)), {}
    while len(decided) < len(data.items):
        votes = data.votes(wrong[coder] <= tolerance)
        ordered = np.sort(votes)
        pending = [index for index in range(len(votes)) if index not in decided]
        index = max(pending, key=lambda index: ordered[index, -1] - ordered[index, -2])
        row, leading = votes[index], votes[index] == votes[index].max()
        row = np.where(leading, data.votes()[index], 0) if leading.sum() > 1 else row
        decided[index] = row.argmax()
        np.add.at(wrong, coder[(item == index) & (row[label] < row.max())], 1)
    return decided, wrong


@pytest.mark.parametrize("tolerance", [0, 3, 8])
def test_greedy_equals_its_definition(crowd, tolerance):
    decided, wrong = naive_greedy(crowd, tolerance)
    result = alma.aggregate(crowd, "greedy_consensus", tolerance=tolerance)
    in_order = result.labels.sort_values("order")
    assert list(in_order.index) == list(decided)
    assert list(in_order["label"]) == list(crowd.classes[list(decided.values())])
    np.testing.assert_array_equal(result.coders["disagreements"], wrong)
    np.testing.assert_array_equal(result.coders["eliminated_at"].notna(), wrong > tolerance)
    assert result.coders["eliminated"].any()


def test_known_answers_prevail_and_eliminate():
    data = read("a:u=x a:v=x a:w=y b:u=x b:v=x b:w=y", known={"b": "y"})
    assert alma.aggregate(data, "majority").labels["label"].tolist() == ["x", "y"]
    assert alma.aggregate(data, "greedy_consensus", tolerance=0).labels["label"].tolist() == [
        "y",
        "y",
    ]


def test_options_are_checked(crowd):
    with pytest.raises(alma.AlmaError, match="option of majority 'tolerance'"):
        alma.aggregate(crowd, "majority", tolerance=1)
    with pytest.raises(alma.AlmaError, match="at least 0"):
        alma.aggregate(crowd, "greedy_consensus", tolerance=-1)


def test_score_by_hand():
    data = read(
        "a:u=x a:v=x b:u=x b:v=y c:u=y d:u=x e:u=y",
        gold={"a": "x", "b": "y", "c": "x", "e": "y"},
        known={"e": "y"},
    )
    score = alma.score(alma.aggregate(data, "majority"), data)
    assert (score.items, score.correct, score.ties, score.accuracy) == (3, 1, 1, 0.5)
    assert score.log_loss == pytest.approx(-np.log([1, 0.5, 1e-6]).mean())
    assert score.brier == pytest.approx((0 + 0.5 + 2) / 3)
    assert score.classes.loc["x", ["precision", "recall"]].tolist() == pytest.approx([2 / 3, 1 / 2])
    assert score.coders[["labels", "correct"]].to_numpy().tolist() == [[4, 2], [2, 2]]


def test_score_matches_by_name(crowd):
    result = alma.aggregate(crowd, "majority")
    as_text = alma.read(crowd.to_frame().astype(str), classes=["z", "x", "y"])
    assert alma.score(result, as_text).accuracy == alma.score(result, crowd).accuracy
    with pytest.raises(alma.AlmaError, match="no gold"):
        alma.score(result, read("a:u=x"))
