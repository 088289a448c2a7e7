"""`mpa` on a simulated game the size of Phrase Detectives."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import alma_models as alma
from benchmarks.measuring import Row, afresh, peak_gigabytes, timed


def mentions() -> Iterator[Row]:
    data = alma.simulate("mpa", items=100_000, coders=500, labels_per_item=8)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data")).write_bytes(pickle.dumps(data))
        yield afresh(_fitted, path)


def _fitted(path: Path) -> Row:
    data = pickle.loads(path.read_bytes())
    voting, vote = timed(alma.aggregate, data, "majority")
    cold, fit = timed(lambda: alma.fit(data))
    warm, fit = timed(alma.fit, data)
    memory = peak_gigabytes()
    found = fit.coders[[f"sensitivity[{name}]" for name in data.classes]].to_numpy().ravel()
    true = data.parameters["sensitivity"][..., 0].ravel()
    return Row(
        f"`mpa` on 100,000 mentions with 8 judgements each, `{fit.method}`",
        f"{warm:.1f} s warm, {cold:.1f} s cold; {memory:.2f} GB; accuracy "
        f"{alma.score(fit).accuracy:.4f}; sensitivities correlate "
        f"{np.corrcoef(found, true)[0, 1]:.3f} with the true ones, "
        f"off by {np.abs(found - true).mean():.3f}",
        f"the vote: {voting:.1f} s; accuracy {alma.score(vote, data).accuracy:.4f}",
        f"{warm / voting:.1f} times as long",
    )
