"""The manual's examples run, and its reference is complete."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.cli import main
from tests.examples import example

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODERS = ["expert", "ann", "gpt-4o", "gpt-4o-mini", "gemini_flash", "gemini_pro"]
# A block after this comment needs a cluster or the like.
BLOCK = re.compile(r"(<!-- not run -->\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Its Python blocks, and its lines that call the command."""
    for skipped, language, text in BLOCK.findall(page.read_text()):
        if language == "python" and not skipped:
            yield text
        elif not skipped:
            lines = (line.split(" > ")[0] for line in text.splitlines() if line.startswith("alma "))
            yield from (shlex.split(line, comments=True)[1:] for line in lines)


@pytest.fixture
def users_files(tmp_path, monkeypatch, crowd, default_fit):
    """The files that the examples suppose, all simulated."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data", "data")
    rows = crowd.to_frame()
    rows["coder"] = rows["coder"].map(dict(enumerate(CODERS)))
    for name in ("labels.csv", "pilot.csv"):
        rows.to_csv(name, index=False)
    rows.assign(label=rows["label"].replace("z", "x|y")).iloc[:, :3].to_csv("tags.csv", index=False)
    rows.to_json("export.json", orient="records")
    for folder in ("run", "ds", "mace"):
        default_fit.save(Path(folder, "fit.nc"))
    features = np.eye(3)[crowd.codes.gold] + np.random.default_rng(0).normal(0, 0.5, (120, 3))
    for name in ("features.csv", "new_features.csv"):
        pd.DataFrame(features, crowd.items, list("abc")).to_csv(name)
    return rows


def runs(page):
    marks = [] if page.name in ("README.md", "index.md") else pytest.mark.slow
    return pytest.param(page, marks=marks, id=page.stem)


@pytest.mark.parametrize("page", [runs(page) for page in PAGES if any(examples(page))])
def test_examples(page, users_files):
    for name, kind in {
        "scores.csv": "ratings",
        "pairs.csv": "comparisons",
        "sets.csv": "best_worst",
    }.items():
        if name in page.read_text():
            table = example(kind).to_frame().drop(columns="gold", errors="ignore")
            named = [column for column in table if column not in ("coder", "label")]
            table[named] = table[named].map(lambda n: chr(65 + n) if n < 26 else n)
            table.to_csv(name, index=False)
    names = {"alma": alma, "data": alma.read(users_files)}
    for step in examples(page):
        if isinstance(step, str):
            exec(step, names)
        else:
            with pytest.raises(SystemExit, match="0"):
                main(step)


def test_no_command_or_code_of_the_readme_is_left_out():
    """The install needs a network, so test_install.py runs it."""
    for skipped, language, text in BLOCK.findall(PAGES[0].read_text()):
        assert not skipped
        assert language in ("python", "sh", "text")
        if language == "sh":
            assert all(line.startswith(("alma ", "pip install . ")) for line in text.splitlines())


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"^::: alma_models\.(\S+)", (ROOT / "docs/api.md").read_text(), re.M))
    public = {*alma.__all__} - {"__version__", "models", "plots", "crowdkit"}
    public |= {f"plots.{name}" for name in alma.plots.__all__}
    assert listed == public | {"models.model", "models.Model", "crowdkit"}


def test_the_equations_have_every_model():
    written = re.findall(r"^(\w+)  ", (ROOT / "docs/equations.md").read_text(), re.M)
    assert sorted(written) == sorted(alma.models.REGISTRY)


@pytest.mark.slow
def test_plain_numpyro_gives_what_its_page_says():
    names = {}
    for block in examples(ROOT / "docs/numpyro.md"):
        exec(block, names)
    ours = alma.fit(names["data"], names["declared"])
    share = ours.prevalence["prevalence"].iloc[1]
    unguided, guided = (names[n]["prevalence"][..., 1].mean(axis=1) for n in ("unguided", "draws"))
    assert (unguided.min(), unguided.max()) == pytest.approx((share, 1 - share), abs=0.02)
    np.testing.assert_allclose(guided, share, atol=0.02)
    assert names["approximate"]["prevalence"][:, 1].mean() == pytest.approx(share, abs=0.02)
    np.testing.assert_allclose(names["probabilities"], ours.probabilities, atol=0.03)
    np.testing.assert_allclose(names["ours"], names["theirs"], rtol=1e-5)
    assert (names["by_item"].shape, names["replicas"].shape) == ((3000, 300), (3000, 1200))
