import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import alma_models as alma
from alma_models.cli import main
from alma_models.configuration.config import read_config
from benchmarks import reproduce
from benchmarks.results_page import page
from tests.helpers import RAGGED, table

ROOT = Path(__file__).parents[2]
DATA = '[data]\nfiles = "labels.csv"\n'
FIRST = '[runs.first]\nmodel = "dawid_skene"\n'


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command on a config that lies, with its data, outside the working folder."""
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    table(RAGGED).to_csv("study/labels.csv", index=False)

    def run(config, line="fit"):
        Path("study/run.toml").write_bytes(config if isinstance(config, bytes) else config.encode())
        with pytest.raises(SystemExit) as stopped:
            main([*line.split(), "--config", "study/run.toml"])
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def calls(monkeypatch):
    """What each fit was asked, with the vote standing in for its result."""
    calls = []

    def fit(data, *, device, progress, **settings):
        calls.append(settings | {"data": data})
        return alma.aggregate(data, "majority")

    monkeypatch.setattr(alma, "fit", fit, raising=False)
    monkeypatch.setattr("alma_models.cli.fitting._summary", str)
    monkeypatch.setattr("alma_models.cli.fitting._checked", lambda fit: [])
    return calls


def test_runs_are_the_fits_that_python_gives(run):
    config = f"""{DATA}classes = ["z", "y", "x"]
        [fit]
        method = "vb"
        seed = 3
        priors = {{ strength = 12 }}
        [runs.vote]
        rule = "majority"
        [runs.trusting]
        model = "dawid_skene"
        priors.accuracy.u = 0.9
        options.restarts = 1
    """
    status, out, _ = run(config, "fit --out out")
    assert status == 0
    assert out.index("[vote]") < out.index("[trusting]")
    data = alma.read("study/labels.csv", classes=["z", "y", "x"])
    priors = {"strength": 12, "accuracy": {"u": 0.9}}
    expected = alma.fit(data, method="vb", seed=3, priors=priors, restarts=1)
    saved = alma.open_fit("out/trusting/fit.nc")
    assert saved.run.settings == expected.run.settings
    assert saved.probabilities.to_numpy() == pytest.approx(expected.probabilities.to_numpy())
    votes = pd.read_csv("out/vote/probabilities.csv", index_col=0).to_numpy()
    assert votes == pytest.approx(alma.aggregate(data, "majority").probabilities.to_numpy())


def test_flags_prevail_even_at_their_defaults(run, calls):
    config = f"""{DATA}classes = ["z", "y", "x"]
        [fit]
        model = "mace"
        method = "vb"
        draws = 50
        seed = 3
        priors = {{ strength = 12, accuracy = {{ u = 0.6, v = 0.7 }} }}
    """
    flags = "--model one_coin --method auto --seed 0 --prior accuracy.u=.9 --classes x,z,y"
    assert run(config, f"fit {flags}")[0] == 0
    (call,) = calls
    assert list(call.pop("data").classes) == ["x", "z", "y"]
    priors = {"strength": 12, "accuracy": {"u": 0.9, "v": 0.7}}
    assert call == {"model": "one_coin", "method": "auto", "draws": 50, "seed": 0, "priors": priors}


def test_files_and_runs_can_be_chosen(run, calls):
    table(RAGGED).head(6).to_csv("other.csv", index=False)
    config = f'[data]\npublic = "ner"\npart = "test"\n{FIRST}[runs.second]\nmodel = "mace"'
    assert run(config, "fit other.csv --run second")[0] == 0
    assert run(config, "fit other.csv --model pooled")[0] == 0
    assert [(call["model"], len(call["data"])) for call in calls] == [("mace", 6), ("pooled", 6)]


@pytest.mark.parametrize("gold", ["gold.csv", "truth"])
def test_gold_is_a_column_or_a_file_beside_the_config(run, gold):
    labels = table(RAGGED)
    labels.assign(truth="x").to_csv("study/wider.csv", index=False)
    labels[["item"]].drop_duplicates().assign(gold="x").to_csv("study/gold.csv", index=False)
    files = "wider.csv" if gold == "truth" else "labels.csv"
    status, out, _ = run(
        f'data = {{ files = ["{files}"], gold = "{gold}" }}\nfit.rule = "majority"'
    )
    assert status == 0
    assert "Against gold" in out


def test_the_model_implies_the_kind(run):
    table(RAGGED).assign(label=lambda rows: rows.index % 3).to_csv("study/labels.csv", index=False)
    status, _, _ = run(f'{DATA}[fit]\nrule = "mean"', "fit --out out")
    assert status == 0
    assert "probabilities.csv" not in {path.name for path in Path("out").iterdir()}


def test_a_public_set(run, data_dir):
    status, out, _ = run('data.public = "rte"\nfit.rule = "bias_difference"')
    assert status == 0
    assert "732" in out


def test_compare(run, monkeypatch):
    asked = {}

    def compare(fits, criterion, unit, folds):
        asked.update(fits=fits, how=(criterion, unit, folds))
        ranking = pd.DataFrame({"elpd": [-1.0, -2.0]}, list(fits))
        ranking.attrs = {"criterion": criterion, "unit": unit}
        return ranking

    monkeypatch.setattr(alma, "fit_many", lambda runs, **_: runs, raising=False)
    monkeypatch.setattr(alma, "compare", compare, raising=False)
    config = f"""{DATA}{FIRST}[runs.vote]
        rule = "majority"
        [runs.second]
        model = "dawid_skene"
        priors.accuracy = 0.9
        [compare]
        criterion = "kfold"
        unit = "label"
        folds = 3
    """
    status, out, err = run(config, "compare --unit item --seed 2")
    assert (status, asked["how"]) == (0, ("kfold", "item", 3))
    assert asked["fits"] == {
        "first": {"model": "dawid_skene", "seed": 2},
        "second": {"model": "dawid_skene", "priors": {"accuracy": 0.9}, "seed": 2},
    }
    assert "Leaving out vote" in err
    assert "second" in out


def second(settings):
    return f"{DATA}{FIRST}[runs.second]\n{settings}"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[data\n", ["not valid TOML", "line 1"]),
        ("[fit]".encode("utf-16"), ["UTF-8"]),
        ("[dta]", ["'dta'", "Did you mean 'data'"]),
        ('model = "mace"', ["model belongs under [fit]"]),
        ('data = "labels.csv"', ["data must be a table"]),
        ('[[runs]]\nmodel = "mace"', ["runs must be a table"]),
        ('[runs]\nmodel = "mace"', ["runs.model must be a table"]),
        (DATA + 'codr = "who"', ["[data]", "'codr'", "Did you mean 'coder'"]),
        (DATA + 'tokenizer = "os.system"', ["Unknown key", "'tokenizer'"]),
        (DATA + 'classes = "x,y"', ["data.classes must be a list"]),
        (DATA + 'classes = [["x"]]', ["Each entry of data.classes"]),
        ("data.files = [1]", ["Each entry of data.files must be text"]),
        (DATA + 'public = "rte"', ["both files and public"]),
        (DATA + 'part = "test"', ["data.part"]),
        ('data.public = "rtee"', ["Did you mean 'rte'"]),
        ("fit.drawz = 5", ["[fit]", "Did you mean 'draws'"]),
        ('fit.draws = "5"', ["fit.draws must be a whole number, not '5'"]),
        ("fit.seed = true", ["fit.seed must be a whole number"]),
        ("compare.folds = 2.5", ["compare.folds must be a whole number"]),
        ('compare.criterion = "lo"', ["Did you mean 'loo'"]),
        ('[runs."../up"]\nmodel = "mace"', ["'../up' names a folder"]),
        (FIRST + '[runs.First]\nmodel = "mace"', ["more than case"]),
        ("[runs.mace]", ["[runs.mace] needs a model or a rule"]),
        (second('model = "os.system"'), ["run second", "Unknown model 'os.system'"]),
        (second('rule = "majorty"'), ["Did you mean 'majority'"]),
        (second('rule = "majority"\nmodel = "mace"'), ["[runs.second]", "takes no model"]),
        (second('rule = "greedy_consensus"\noptions.tolerence = 1'), ["mean 'tolerance'"]),
        (second('model = "mace"\nmethod = "gibs"'), ["Did you mean 'gibbs'"]),
        (second('model = "mace"\ndraws = 0'), ["draws must be a whole number of at least 1"]),
        (second('model = "pooled"\npriors.acuracy = 0.8'), ["Did you mean 'accuracy'"]),
        (second('model = "pooled"\npriors.accuracy = 8'), ["run second", "accuracy must be"]),
        (second('model = "bsc"\npriors.words = "false"'), ["words must be true or false"]),
        (second('model = "mace"\noptions.restarts = 2'), ["restarts", "Name that method"]),
        (second('model = "mace"\nmethod = "vb"\noptions.restart = 2'), ["mean 'restarts'"]),
        (second('model = "mace"\nmethod = "vb"\noptions.restarts = "2"'), ["restarts must be"]),
        (second('model = "mace"\nmethod = "vb"\noptions.start = "a.nc"'), ["study/a.nc"]),
        (second('model = "glad"\nmethod = "vb"'), ["run second", "glad cannot use vb"]),
    ],
)
def test_a_mistake_is_one_message_before_any_fit(run, calls, config, words):
    status, out, err = run(config)
    assert (status, out, calls) == (2, "", [])
    (message,) = [line for line in err.splitlines() if not line.startswith("Notice")]
    assert message.startswith("Error: study/run.toml")
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("config", "line", "words"),
    [
        ("", "fit", "Give a file of labels"),
        ('data.files = "absent.csv"', "fit", "absent.csv"),
        (DATA + FIRST, "fit --run frist", "Did you mean 'first'"),
        (DATA + FIRST, "fit --run first --model mace", "no --model"),
        (DATA + FIRST, "compare", "two or more"),
    ],
)
def test_other_mistakes(run, config, line, words):
    status, _, err = run(config, line)
    assert status == 2
    assert words in err


def test_an_absent_config():
    with pytest.raises(alma.AlmaError, match=r"absent\.toml: No such file"):
        read_config(Path("absent.toml"))


def test_help_and_rules_import_no_jax():
    script = """
import sys
from alma_models.cli import main
for line in "--help", "fit --run vote --config configs/example.toml":
    try:
        main(line.split())
    except SystemExit as stopped:
        assert stopped.code == 0
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, cwd=ROOT)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.toml")), ids=lambda path: path.stem)
def test_the_projects_configs_are_valid(path):
    assert read_config(path).plan()


def test_the_manuals_config_is_valid(tmp_path):
    text = (ROOT / "docs/configs.md").read_text().partition("```toml")[2].partition("```")[0]
    (tmp_path / "study.toml").write_text(text)
    assert list(read_config(tmp_path / "study.toml").plan()) == ["vote", "trusting", "groups"]


def test_the_page_is_what_the_configs_and_the_measured_figures_give():
    text = reproduce.page_text()
    assert "has not been measured" not in text
    assert text == reproduce.PAGE.read_text(encoding="utf-8")


def test_a_table_measured_again_is_the_one_kept(data_dir):
    kept = json.loads((reproduce.MEASURED / "rte_rules.json").read_text())
    assert reproduce.measure(reproduce.tables()["rte_rules"]) == kept


def test_figures_from_other_settings_are_not_shown(monkeypatch):
    configs = reproduce.tables()
    configs["rte_rules"].runs["greedy_15"]["options"]["tolerance"] = 14
    monkeypatch.setattr(reproduce, "tables", lambda: {"rte_rules": configs["rte_rules"]})
    text = reproduce.page_text()
    assert "has not been measured" in text
    assert "| majority | .897 |  | 65 |  |" in text


@pytest.mark.parametrize(
    ("value", "lower", "cell"),
    [
        (0.764, False, "**.764**"),
        (0.766, False, ".766"),
        (0.764, True, ".764"),
        ([0.776, 0.01], True, "**.776 ± .010**"),
    ],
)
def test_a_miss_is_marked_at_the_published_precision(value, lower, cell):
    columns = [
        {"head": "Theirs", "digits": 2, "published": {"a": 0.77}},
        {"head": "Ours", "digits": 3, "measure": "m", "against": ["Theirs"], "lower": lower},
    ]
    notes = {"title": "T", "source": "S", "about": "A", "first_column": "Run", "columns": columns}
    text = page({"t": notes}, {"t": {"rows": {"a": {"m": value}}, "warnings": ["Stuck."]}}, [])
    assert f"| a | .77 | {cell} |" in text
    assert f"| {int('*' in cell)} of 1 |" in text
    assert "- Stuck." in text
