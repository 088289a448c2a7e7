"""What the answers of a review do to the other items. The crowd is simulated."""

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.ensemble import quick_fit

RNG = np.random.default_rng(0)
TRUTH = pd.Series(RNG.integers(2, size=1500))
# A fifth of the items are hard, and there the coders are more often wrong than right.
RIGHT = RNG.random((1500, 5)) < np.where(np.arange(1500) < 300, 0.4, 0.97)[:, None]
LABELS = pd.DataFrame(np.where(RIGHT, TRUTH.to_numpy()[:, None], 1 - TRUTH.to_numpy()[:, None]))
ROWS = LABELS.stack().rename_axis(["item", "coder"]).reset_index(name="label")


def test_a_review_of_the_doubtful_items_leaves_the_easy_ones_sure(monkeypatch):
    first = alma.aggregate(data := alma.read(ROWS))
    doubtful = alma.export(first, data=data, top=100)["item"]
    with pytest.warns(alma.AlmaWarning, match="100 known answers are mostly of doubtful items"):
        second = alma.aggregate(alma.read(ROWS, known=TRUTH[doubtful]))
    assert (second.labels["label"][doubtful] == TRUTH[doubtful]).all()
    easy = first.labels[RIGHT.all(axis=1)].drop(doubtful, errors="ignore")
    assert (second.labels["label"][easy.index] == easy["label"]).all()

    monkeypatch.setattr(quick_fit, "REVIEWED_QUANTILE", 0)
    as_random = alma.aggregate(alma.read(ROWS, known=TRUTH[doubtful]))
    fall, as_random_fall = (
        (easy["confidence"] - result.labels["confidence"]).mean() for result in (second, as_random)
    )
    assert fall < as_random_fall / 4
    assert as_random_fall > 0.2


@pytest.mark.parametrize("size", [10, 50, 500])
def test_a_random_sample_is_not_taken_for_a_review(size, recwarn):
    for seed in range(5):
        alma.aggregate(alma.read(ROWS, known=TRUTH.sample(size, random_state=seed)))
    assert not [said for said in recwarn if "doubtful" in str(said.message)]


@pytest.mark.parametrize(("heading", "separator"), [("known", ","), ("Known", ";")])
def test_exporting_again_loses_no_answer(tmp_path, heading, separator):
    best, path = alma.aggregate(data := alma.read(ROWS)), tmp_path / "review.csv"
    for _ in range(2):
        review = alma.export(best, path, data, top=3).drop(columns="known")
    assert list(tmp_path.iterdir()) == [path]
    for turn, answers in enumerate((["1", "", "0"], ["0", "1", ""]), 1):
        review.assign(**{heading: answers}).to_csv(path, index=False, sep=separator)
        filled = path.read_bytes()
        with pytest.warns(alma.AlmaWarning, match=f"2 answers.* review.answered-{turn}.csv"):
            alma.export(best, path, data, top=3)
        assert (tmp_path / f"review.answered-{turn}.csv").read_bytes() == filled
        assert pd.read_csv(path)["known"].isna().all()


def test_answers_that_the_new_table_keeps_need_no_copy(tmp_path):
    best, path = alma.aggregate(data := alma.read(ROWS)), tmp_path / "mine.csv"
    path.write_bytes(b"")
    for _ in range(2):
        alma.export(best, path, data, onto=pd.DataFrame({"item": [0, 1], "known": [1, np.nan]}))
    assert list(tmp_path.iterdir()) == [path]


def test_a_review_that_nobody_filled_in_says_so(tmp_path):
    data, path = alma.read(ROWS), tmp_path / "review.csv"
    alma.export(alma.aggregate(data), path, data, top=3)
    with pytest.warns(
        alma.AlmaWarning, match="gives no answers, since its column 'known' is empty"
    ):
        alma.read(ROWS, known=path)
