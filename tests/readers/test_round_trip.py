"""The CSV files that we write run no formula, and read back to the same names."""

import csv
import itertools

import pandas as pd
import pytest

import alma_models as alma
from alma_models.cli import main
from alma_models.files import csv_text, unescaped, write_csv

FORMULAS = ["=1+1", "-abc", "@x", "+A1", '="x"', "\uff1d1"]
HARMLESS = ["+", "-", "+/-", "--", "=", "@", "-3", "+2.5e3", "'tis", "'-3", "a=b"]
LOOK_ESCAPED = ["'=1+1", "''=1+1", "'+"]
NAMES = FORMULAS + HARMLESS + LOOK_ESCAPED


def crowd(classes=("+", "-", "=1+1")):
    rows = [(n, c, classes[at % len(classes)]) for at, n in enumerate(NAMES) for c in ("@u", "v")]
    return pd.DataFrame(rows, columns=["item", "coder", "label"])


def cell(name):
    written = csv_text(pd.DataFrame(index=pd.Index([name], name="item")))
    return next(csv.reader(written.splitlines()[1:]))[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", HARMLESS)
def test_what_cannot_be_a_formula_is_left_alone(name):
    assert cell(name) == name


@pytest.mark.parametrize("name", FORMULAS + LOOK_ESCAPED)
def test_an_escape_gets_a_notice(name):
    with pytest.warns(alma.AlmaWarning, match="leading apostrophe"):
        assert cell(name) == f"'{name}"


def test_every_short_text_is_restored():
    texts = ["".join(t) for n in (1, 2, 3, 4) for t in itertools.product("'=-@a1. ", repeat=n)]
    written = csv_text(pd.DataFrame({"n": 0}, pd.Index(texts, name="item"))).splitlines()[1:]
    assert [unescaped(line.removesuffix(",0")) for line in written] == texts


def test_a_written_table_reads_back(tmp_path):
    data = alma.read(crowd())
    write_csv(data.to_frame().set_index("item"), tmp_path / "long.csv")
    again = alma.read(tmp_path / "long.csv")
    pd.testing.assert_frame_equal(again.to_frame(), data.to_frame())
    assert sum("apostrophe" in notice for notice in again.notices) == 1


@pytest.mark.parametrize("role", ["gold", "known"])
def test_our_labels_serve_as_answers(tmp_path, role):
    labels = alma.aggregate(crowd(), "majority").labels
    write_csv(labels, tmp_path / "labels.csv")
    data = alma.read(crowd(), **{role: tmp_path / "labels.csv"})
    assert getattr(data, role).to_dict() == labels["label"].to_dict()


def test_our_probabilities_serve_as_features(tmp_path):
    shares = alma.aggregate(crowd(), "majority").probabilities
    write_csv(shares, tmp_path / "shares.csv")
    features = alma.read(crowd(), features=tmp_path / "shares.csv").features
    assert list(features.names) == list(shares.columns)
    assert (features.values == shares.to_numpy()).all()


def test_bare_signs_that_were_escaped_read_back(tmp_path):
    (tmp_path / "labels.csv").write_text("item,label,confidence\n'-abc,'+,1\n'@x,'-,1\n")
    assert alma.read(crowd(), gold=tmp_path / "labels.csv").gold.to_dict() == {
        "-abc": "+",
        "@x": "-",
    }


def test_names_that_differ_by_an_apostrophe_are_not_merged(tmp_path):
    crowd().to_csv(tmp_path / "raw.csv", index=False)
    assert set(alma.read(tmp_path / "raw.csv").items) == set(NAMES)


def test_a_command_gives_the_notice_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    crowd().to_csv("raw.csv", index=False)
    with pytest.raises(SystemExit):
        main(["aggregate", "raw.csv", "--out", "run"])
    assert capsys.readouterr().err.count("leading apostrophe") == 1
