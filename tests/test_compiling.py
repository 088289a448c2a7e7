"""A long run of different fits must not use up the process's memory mappings."""

import sys

import pandas as pd
import pytest

import alma_models as alma
from alma_models.inference import compiling
from tests.helpers import RAGGED, read


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this limit")
def test_programs_are_let_go_near_the_limit_and_not_before(tmp_path, monkeypatch):
    def mappings():
        return compiling._MAPPINGS.read_bytes().count(b"\n")

    def fit(most, method):
        limit.write_text(str(most))
        return alma.fit(read(RAGGED), method=method)

    monkeypatch.setattr(compiling, "_MOST_MAPPINGS", limit := tmp_path / "limit")
    first = fit(10**9, "vb")
    fit(10**9, "map")
    before = mappings()
    compiling._GROWN.set()
    fit(3 * before, "vb")
    assert mappings() > before - 20
    compiling._GROWN.set()
    pd.testing.assert_frame_equal(fit(before, "vb").coders, first.coders)
    assert mappings() < before - 50  # the programs of map are gone
