"""The figures of docs/best-labels.md, on the eleven public sets."""

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from benchmarks.suite import COLUMNS, SETS, leave_one_out, load, measure

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sets(data_dir):
    return {name: load(name) for name in SETS}


def scores(sets, rule=None):
    rows = [
        measure(alma.aggregate(data, rule).probabilities.to_numpy(), data.codes.gold)
        for data in sets.values()
    ]
    return pd.DataFrame(rows, list(sets), COLUMNS)


def report(title, table):
    print(title, table.T.assign(mean=table.mean()).T.round(4), sep="\n")


@pytest.mark.parametrize("duplicates", ["dropped", "kept"])
def test_accurate_and_calibrated(sets, duplicates):
    given = sets if duplicates == "dropped" else {name: alma.load(name) for name in SETS}
    ours, vote = scores(given), scores(given, "majority")["accuracy"]
    report(duplicates, ours.assign(vote=vote))
    assert ours["accuracy"].mean() >= 0.852
    assert (ours["accuracy"] >= vote - 0.02).all()
    assert ours["log_loss"].mean() <= 0.45
    assert ours["sure"].mean() >= 1 / 3
    assert ours["sure_right"].mean() >= 0.95


def test_constants_chosen_without_a_set_do_as_well_on_it(sets):
    held_out = leave_one_out(sets)
    report("each set left out", held_out)
    assert held_out["accuracy"].mean() >= 0.852
    assert (held_out["accuracy"] >= scores(sets, "majority")["accuracy"] - 0.02).all()
    assert held_out["log_loss"].mean() <= 0.45


@pytest.mark.parametrize(("items", "per_item"), [(1000, 2), (1000, 3), (100, 100), (100, 3)])
def test_no_worse_than_the_vote_on_little_data(sets, items, per_item):
    rows = []
    for seed in range(100, 105):
        for data in sets.values():
            frame = data.to_frame().dropna().sample(frac=1, random_state=seed)
            chosen = np.random.default_rng(seed).permutation(frame["item"].unique())[:items]
            frame = frame[frame["item"].isin(chosen)].groupby("item").head(per_item)
            part = alma.read(frame, gold="gold", classes=list(data.classes))
            votes = part.votes() + 0.5
            both = alma.aggregate(part).probabilities.to_numpy(), votes / votes.sum(1)[:, None]
            rows.append([measure(each, part.codes.gold)[:2] for each in both])
    (accuracy, log_loss), (vote_accuracy, vote_log_loss) = means = np.mean(rows, axis=0)
    print(items, per_item, means.round(3).tolist())
    assert accuracy >= vote_accuracy
    assert log_loss <= vote_log_loss


def test_known_answers_lower_the_log_loss(sets):
    rows = []
    for data in sets.values():
        known = data.gold.sample(50, random_state=0).to_dict()
        told = alma.read(data.to_frame(), gold="gold", known=known, classes=list(data.classes))
        both = alma.score(alma.aggregate(data), told), alma.score(alma.aggregate(told), told)
        rows.append([(each.accuracy, each.log_loss) for each in both])
    blind, told = means = np.mean(rows, axis=0)
    print("without and with 50 known answers", means.round(3).tolist())
    assert told[1] < blind[1]
    assert told[0] > blind[0] - 0.005


@pytest.mark.parametrize("name", ["framing", "cebab_stars", "mtbench"])
def test_effective_number_of_llm_judges_is_near_that_by_peoples_answers(data_dir, name):
    folder = data_dir / "alttest_llm_judges" / name
    judges, people = (alma.read(folder / f"{who}_annotations.json") for who in ("llm", "human"))
    answers = alma.aggregate(people, "majority").labels.query("not tie")["label"]
    answers, frame = answers[answers.isin(judges.classes)], judges.to_frame()
    told = alma.read(frame[frame["item"].isin(answers.index)], known=answers.to_dict())
    blind, by_people = (alma.aggregate(data).effective_coders for data in (judges, told))
    print(name, len(judges.coders), round(blind, 1), round(by_people, 1))
    assert blind == pytest.approx(by_people, abs=1)
