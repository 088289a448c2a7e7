import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.cli import main
from tests.helpers import read, table

# The worked example of Krippendorff (2011), Computing Krippendorff's alpha-reliability.
OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def from_rows(rows, **options):
    """A string for each coder, with a character for each item."""
    cells = [(i, j, x) for j, row in enumerate(rows) for i, x in enumerate(row) if x != "."]
    return alma.read(pd.DataFrame(cells, columns=["item", "coder", "label"]), **options)


def simulated(rng, items, coders, per_item, accuracy=0.8):
    """Two equally common classes, so that every kappa and alpha is (2 accuracy - 1) squared."""
    item = np.repeat(np.arange(items), per_item)
    start, step = (
        rng.integers(coders, size=items),
        rng.integers(1, max(coders // per_item, 2), items),
    )
    coder = (start[:, None] + step[:, None] * np.arange(per_item)).ravel() % coders
    label = rng.integers(2, size=items)[item] ^ (rng.random(len(item)) > accuracy)
    return alma.read(pd.DataFrame({"item": item, "coder": coder, "label": label}))


def estimates(data, *args, **options):
    return alma.agreement(data, *args, **options).coefficients["estimate"]


def kappa(one, other):
    chance = sum(np.mean(one == x) * np.mean(other == x) for x in set(one))
    return (np.mean(one == other) - chance) / (1 - chance)


@pytest.mark.parametrize(
    ("level", "published"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
def test_krippendorffs_example(level, published):
    result = alma.agreement(from_rows(OBSERVERS), level)
    assert round(result.coefficients.loc["krippendorff_alpha", "estimate"], 3) == published
    assert result.items == 11


def test_ordinal_follows_the_declared_order_and_interval_the_values():
    words = [row.translate(str.maketrans("12345", "dbeac")) for row in OBSERVERS]
    declared = from_rows(words, classes=list("dbeac"))
    assert round(estimates(declared, "ordinal")["krippendorff_alpha"], 3) == 0.815
    shuffled = from_rows(OBSERVERS, classes=[3, 1, 5, 2, 4, 9])
    assert round(estimates(shuffled, "interval")["krippendorff_alpha"], 3) == 0.849
    with pytest.raises(alma.AlmaError, match="classes that are numbers, unlike 'd'"):
        alma.agreement(declared, "interval")


def test_two_coders_by_hand():
    """20 yes-yes, 5 yes-no, 10 no-yes and 15 no-no. Chance is .5 for Cohen, .505 for Fleiss."""
    data = from_rows(["y" * 25 + "n" * 25, "y" * 20 + "n" * 5 + "y" * 10 + "n" * 15])
    result = alma.agreement(data).coefficients
    alpha = 1 - 99 * 30 / (2 * 55 * 45)
    np.testing.assert_allclose(result["estimate"], [0.7, 0.4, 0.195 / 0.495, alpha])
    # The large-sample standard error of this table's kappa is .127.
    low, high = result.loc["cohen_kappa", ["low", "high"]]
    assert (high - low) / 2 / 1.645 == pytest.approx(0.127, rel=0.08)


def test_ragged_data_against_loops(crowd):
    wide = crowd.to_frame().pivot(index="item", columns="coder", values="label")
    shared = {pair: wide[list(pair)].dropna() for pair in itertools.combinations(wide, 2)}
    wanted = {pair: kappa(*both.to_numpy().T) for pair, both in shared.items() if len(both) >= 24}
    result = alma.agreement(crowd, min_shared=24)
    assert 1 < len(wanted) < len(shared)
    assert result.pairs["kappa"].to_dict() == pytest.approx(wanted)
    assert result.pairs["items"].tolist() == [len(shared[pair]) for pair in wanted]
    assert result.coefficients["estimate"]["cohen_kappa"] == pytest.approx(
        np.mean([*wanted.values()])
    )

    items = [[x for x in item if x != "."] for item in zip(*OBSERVERS, strict=True)][:-1]
    raw = np.mean([np.mean([a == b for a, b in itertools.combinations(i, 2)]) for i in items])
    chance = sum(np.mean([i.count(x) / len(i) for i in items]) ** 2 for x in "12345")
    found = estimates(from_rows(OBSERVERS))
    assert [found["raw"], found["fleiss_kappa"]] == pytest.approx(
        [raw, (raw - chance) / (1 - chance)]
    )


def test_counted_patterns_are_their_expansion():
    patterns = pd.DataFrame({"u": [*"xxyyz"], "v": [*"xyyzz"], "w": [*"xxyxz"]})
    counts = [90, 30, 60, 1, 20]
    counted = alma.agreement(alma.read(patterns.assign(count=counts), format="patterns"))
    written = alma.agreement(from_rows(["".join(patterns[c].repeat(counts)) for c in patterns]))
    np.testing.assert_allclose(counted.pairs, written.pairs)
    np.testing.assert_allclose(counted.coefficients["estimate"], written.coefficients["estimate"])
    np.testing.assert_allclose(counted.coefficients, written.coefficients, atol=0.01)


def test_vote_counts_give_all_but_cohens_kappa(crowd):
    result = alma.agreement(alma.read(crowd.votes(), format="votes"))
    np.testing.assert_allclose(
        result.coefficients["estimate"].dropna(), estimates(crowd).drop("cohen_kappa")
    )
    assert "who voted" in result.undefined["cohen_kappa"]
    assert result.pairs.empty


def test_nobody_agrees_with_themselves(crowd):
    rows = crowd.to_frame()
    again = alma.read(pd.concat([rows, *[rows[rows["coder"] == 0]] * 2]))
    np.testing.assert_allclose(
        alma.agreement(again).coefficients, alma.agreement(crowd).coefficients
    )
    wavering = alma.agreement(read("a:u=x a:u=x a:u=y a:v=x b:u=y b:v=y c:u=x c:u=x"))
    assert wavering.items == 2
    assert wavering.coefficients["estimate"]["raw"] == pytest.approx((2 / 3 + 1) / 2)
    assert wavering.pairs["raw"].item() == pytest.approx((2 / 3 + 1) / 2)


def test_case_18_gaps_are_not_disagreement():
    assert estimates(from_rows(["112", "11.", ".12"]))["krippendorff_alpha"] == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("classes", [None, ["x", "y"]])
@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_case_19_one_label_leaves_alpha_undefined(classes, level):
    result = alma.agreement(from_rows(["xxx", "xxx", "x.x"], classes=classes), level)
    assert result.coefficients["estimate"]["raw"] == 1
    assert result.coefficients.drop("raw").isna().all(axis=None)
    assert "all the same" in result.undefined["krippendorff_alpha"]
    assert "all the same" in repr(result)


def test_too_little_overlap_is_explained(crowd):
    assert "two coders" in alma.agreement(read("a:u=x b:v=y")).undefined["raw"]
    assert alma.agreement(crowd, min_shared=99).undefined == {
        "cohen_kappa": "no two coders share 99 items. Read alpha instead."
    }


def test_the_seed_fixes_the_intervals(crowd):
    first, again, other = (alma.agreement(crowd, seed=seed).coefficients for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_grouped_items_keep_their_spread_and_memory_follows_the_labels():
    data = simulated(np.random.default_rng(0), 50_000, 10_000, 2)
    tracemalloc.start()
    low, high = alma.agreement(data).coefficients.loc["raw", ["low", "high"]]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # items x coders would take 500 MB as bytes
    assert (high - low) / 2 / 1.645 == pytest.approx(np.sqrt(0.68 * 0.32 / 50_000), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("design", [(100, 2, 2), (100, 5, 5), (400, 8, 3)])
def test_the_intervals_cover(design):
    rng, truth, runs = np.random.default_rng(0), [0.68, 0.36, 0.36, 0.36], 300
    results = [alma.agreement(simulated(rng, *design)).coefficients for _ in range(runs)]
    coverage = np.mean([(r["low"] <= truth) & (r["high"] >= truth) for r in results], axis=0)
    np.testing.assert_allclose(coverage, 0.9, atol=3 * np.sqrt(0.09 / runs))


def test_the_command(tmp_path, capsys):
    table("a:u=1 a:v=1 b:u=2 b:v=3 c:u=3 c:v=3").to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["agreement", str(tmp_path / "labels.csv"), "--level", "interval"])
    assert "krippendorff_alpha     0.828" in capsys.readouterr().out  # 1 - 5 * 2 / 58
