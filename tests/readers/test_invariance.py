"""Seeded properties: no format changes a result, and no damage raises another's error."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from tests.readers.exports import NAMES, WRITERS, as_csv, crowd, reading, rows_of, wide

ODDITIES = [b'"', b",", b"\n", b"\r", b"\t", b"[", b"]", b"{", b"}", b"\\", b"\0", b"\xff", b"#"]
STRANGERS = [None, True, 0, -1.5, "", "text", [], {}, [[]], [None], [{}], {"start": "x"}, [1, 2, 3]]


def mutated(content, rng):
    """Bytes cut, repeated or changed; or, in JSON, a value of another type."""
    if content[:1] in b"[{" and rng.random() < 0.6:
        lines = [json.loads(line) for line in content.splitlines()]
        holder, key = lines, rng.integers(len(lines))
        while isinstance(holder[key], list | dict) and holder[key] and rng.random() < 0.85:
            holder = holder[key]
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            key = keys[rng.integers(len(keys))]
        holder[key] = STRANGERS[rng.integers(len(STRANGERS))]
        return "\n".join(map(json.dumps, lines)).encode()
    for _ in range(rng.integers(1, 4)):
        at = int(len(content) * rng.random() ** 2)  # most often near the header
        end = at + rng.integers(1, 30)
        content = [
            content[:at],
            content[:at] + content[end:],
            content[:end] + content[at:],
            content[:at] + rng.bytes(1) + content[at + 1 :],
            content[:at] + ODDITIES[rng.integers(len(ODDITIES))] + content[at:],
        ][rng.integers(5)]
    return content


def survives(folder, content, times, seed, **options):
    content = content if isinstance(content, bytes) else content.encode()
    rng = np.random.default_rng(seed)
    for _ in range(times):
        try:
            assert len(reading(folder, mutated(content, rng), **options)) > 0
        except alma.AlmaError as error:
            assert re.search(r"[.?] [A-Z]", str(error)), "no remedy follows the cause"  # noqa: PT017


@pytest.mark.parametrize("format", WRITERS)
def test_no_format_or_order_changes_the_result(tmp_path, format):
    for seed in range(3):
        rows = crowd(seed)
        clean = alma.read(pd.DataFrame(sorted(rows), columns=NAMES))
        data = reading(tmp_path, WRITERS[format](rows))
        assert rows_of(data) == sorted(rows)
        assert data.fingerprint() == clean.fingerprint()  # so any model gives the same
        assert not data.dropped


def test_mace_holds_the_same_labels(tmp_path):
    for seed in range(3):
        header, *body = wide(sorted(crowd(seed)))
        data = reading(tmp_path, as_csv(row[1:] for row in body))
        named = [(body[int(i) - 1][0], header[int(c)], label) for i, c, label in rows_of(data)]
        assert sorted(named) == sorted(crowd(seed))


@pytest.mark.parametrize(
    "rule", ["majority", "bias_ratio", pytest.param(None, marks=pytest.mark.slow)]
)
def test_renaming_changes_nothing_but_ties(rule):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(crowd(0, items=60), columns=NAMES)
    names = {
        role: dict(zip(old, rng.permutation(len(old)).astype(str), strict=True))
        for role in ("item", "coder")
        for old in [table[role].unique()]
    }
    before, after = (alma.aggregate(t, rule).probabilities for t in (table, table.replace(names)))
    after = after.loc[before.index.map(names["item"])]
    np.testing.assert_allclose(before, after, atol=1e-9 if rule else 0.05)


@pytest.mark.parametrize("times", [12, pytest.param(150, marks=pytest.mark.slow)])
@pytest.mark.parametrize("format", WRITERS)
def test_a_mutated_file_gives_data_or_our_error(tmp_path, format, times):
    survives(tmp_path, WRITERS[format](crowd(0, items=8)), times, seed=times)


def test_a_mutated_fit_opens_unchanged_or_is_refused(tmp_path):
    original = Path(__file__).parents[1] / "saved/format1-vb.nc"
    expected, rng = alma.open_fit(original), np.random.default_rng(0)
    with open(original, "rb") as file:
        content = file.read()
    for number in range(8):
        (path := tmp_path / f"{number}.nc").write_bytes(mutated(content, rng))
        with contextlib.suppress(alma.AlmaError):
            pd.testing.assert_frame_equal(alma.open_fit(path).probabilities, expected.probabilities)
