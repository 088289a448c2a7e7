"""The default model of ratings against the plain mean."""

import functools

import pandas as pd
import pytest

from benchmarks.ratings import against_the_mean, real_sets, split_halves

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("data_dir")]


@functools.cache
def scores():
    table = pd.DataFrame(against_the_mean(*entry) for entry in real_sets()).set_index("set")
    print(table.to_string())
    return table


@pytest.mark.parametrize("gain", ["gain", "gain, left out"])
def test_the_default_beats_the_mean_and_never_loses_by_much(gain):
    assert scores()["passed"].all()
    assert scores()[gain].mean() >= 0.01
    assert scores()[gain].drop("truth_politifact6").min() >= -0.02


@pytest.mark.xfail(reason="it loses .020 to .022 by the seed, with a standard error of .022")
def test_nor_on_politifact():
    assert scores()["gain"]["truth_politifact6"] >= -0.02


def test_two_halves_of_a_crowd_agree_better_than_their_means():
    ours, means = split_halves()
    assert ours > means + 0.05
