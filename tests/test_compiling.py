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

    def allow(most):
        limit.write_text(str(most))
        compiling._GROWN.set()
        compiling.make_room()

    monkeypatch.setattr(compiling, "_MOST_MAPPINGS", limit := tmp_path / "limit")
    allow(10**9)
    first = alma.fit(read(RAGGED), method="vb")
    before = mappings()
    allow(3 * before)
    assert mappings() > before - 20
    allow(before)
    assert mappings() < before - 100
    pd.testing.assert_frame_equal(alma.fit(read(RAGGED), method="vb").coders, first.coders)
