"""mypy sees across the joins between the kinds and the shared code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import alma_models as alma
from alma_models.kinds.registry import kind_of

data = alma.read("tags.conll", kind="sequences")
fit = alma.fit(data)
fit.data.types
fit.data.typse
kind_of(data).modelling().facts(fit)
kind_of(data).modelling().fatcs(fit)
kind_of(data).default_modle(data)
alma.simulate(fit).opnes
alma.simulate("rating", kind="ratings").rulre
alma.load("ner", kind="sequences").txet
"""


@pytest.mark.slow
def test_mypy_finds_each_misspelling_and_nothing_else(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", program]
    said = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    errors = [line for line in said.stdout.splitlines() if ": error:" in line]
    assert [re.findall(r'"(\w+)[^"]*" has no attribute "(\w+)"', line) for line in errors] == [
        [("Sequences", "typse")],
        [("Modelling", "fatcs")],
        [("Kind", "default_modle")],
        [("Sequences", "opnes")],
        [("Ratings", "rulre")],
        [("Sequences", "txet")],
    ], said.stdout + said.stderr
