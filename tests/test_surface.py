"""Whatever a release offered is still there, and its saved fits open as they did."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.surface import DEAR, RELEASED, SECTIONS
from tests.surface.comparing import losses
from tests.surface.describing import described, signature
from tests.surface.inputs import SAVED
from tests.surface.opened import REDRAWN, values_in

RECORDS = {path.stem: json.loads(path.read_bytes()) for path in sorted(RELEASED.glob("*.json"))}
RECORDED = dict.fromkeys(section for record in RECORDS.values() for section in record)

# That release took crowd-kit's skills, which come second, for answers. Only the keyword is held
# here; test_crowdkit.py holds that answers in second place still count as answers.
for method in ("fit", "fit_predict", "fit_predict_proba"):
    RECORDS["4e93887"]["names"][f"crowdkit.MajorityVote.{method}()"] = "data * true_labels="


def test_every_model_of_a_release_is_recorded():
    for record in RECORDS.values():
        models = {owner.partition(".")[0] for owner in record["settings of models"]}
        assert {f"model {name}" for name in models} <= record.keys()
    assert "4e93887" in RECORDS


@pytest.mark.parametrize(
    "section",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in DEAR)) for name in RECORDED],
)
def test_nothing_released_is_lost(request, section):
    if section == "public data":
        request.getfixturevalue("data_dir")
    present = dict(SECTIONS[section]())
    lost = [
        f"since {release}, {loss}"
        for release, record in RECORDS.items()
        for loss in losses(record.get(section, {}), present)
    ]
    assert not lost, "\n".join(lost)


@pytest.mark.parametrize(
    ("release", "name"),
    [
        pytest.param(release, name, marks=[pytest.mark.arviz] * name.endswith("gibbs"))
        for release in RECORDS
        for name in sorted({key.split("/")[0] for key in np.load(RELEASED / f"{release}.npz")})
    ],
)
def test_saved_fits_open_with_the_same_values(release, name):
    present = values_in(SAVED / f"{name}.nc")
    with np.load(RELEASED / f"{release}.npz") as record:
        recorded = {
            key.split("/", 1)[1]: record[key] for key in record if key.split("/")[0] == name
        }
    assert not recorded.keys() - present.keys()
    for key, old in recorded.items():
        new = present[key]
        assert (new.shape, new.dtype.kind) == (old.shape, old.dtype.kind), key
        if key.endswith(REDRAWN):  # NumPy does not promise the same random numbers
            assert (abs(new[0] - old[0]) <= 5 * np.hypot(new[1], old[1]) + 1e-6).all(), key
        elif key.startswith("idata.log_likelihood.label:") and old.dtype.kind == "f":
            np.testing.assert_allclose(new, old, 1e-4, 1e-4, err_msg=key)  # computed in float32
        elif key.endswith("last draw"):
            np.testing.assert_allclose(new, old, 1e-9, 1e-12, err_msg=key)
        else:
            np.testing.assert_array_equal(new, old, err_msg=key)


@pytest.mark.parametrize(
    ("now", "lost"),
    [
        (lambda a, b=1, *, c=2, **rest: 0, []),
        (lambda a=0, b=1, c=2, d=3, *, e=4, **options: 0, []),
        (lambda a, b=1, **rest: 0, ["c is gone"]),
        (lambda a, b=1, *, c=2: 0, ["**... is gone"]),
        (lambda a, d=3, b=1, *, c=2, **rest: 0, ["b is no longer argument 2"]),
        (lambda a, *, b=1, c=2, **rest: 0, ["b is no longer argument 2"]),
        (lambda a, /, b=1, *, c=2, **rest: 0, ["a can no longer be given by name"]),
        (lambda a, b, *, c=2, **rest: 0, ["b is now required"]),
        (lambda a, b=1, *, c=2, d, **rest: 0, ["d is new and required"]),
    ],
)
def test_the_comparison_tells_a_broken_call_from_an_addition(now, lost):
    released = {"f": signature(lambda a, b=1, *, c=2, **rest: 0)}
    assert losses(released, {"f": signature(now)}) == [f"f: {loss}" for loss in lost]


def test_the_comparison_tells_a_lost_column_from_a_new_one():
    table = pd.DataFrame({"label": [1]}).rename_axis("item")

    def lost(now):
        return losses(dict(described("labels", table)), dict(described("labels", now)))

    assert lost(table.assign(new=1)) == []
    assert lost(table.rename(columns={"label": "answer"})) == ["labels has lost label"]
    assert lost(table.rename_axis("task")) == ["labels has lost index(item)"]
    assert lost(None) == ["labels is gone"]
