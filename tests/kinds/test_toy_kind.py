"""A kind that the package has never heard of: coders count things, with Poisson error."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

import alma_models as alma
from alma_models.data.base import digest
from alma_models.inference.layout import Block, Layout
from alma_models.kinds.base import Kind, Modelling, Wording
from alma_models.kinds.registry import registered
from alma_models.likelihoods.base import Likelihood
from alma_models.report.tables import Field, decimal


class TallyCodes(NamedTuple):
    item: np.ndarray
    coder: np.ndarray
    label: np.ndarray
    gold: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tallies(alma.Data):
    kind: ClassVar[str] = "tallies"
    codes: TallyCodes

    def __len__(self):
        return len(self.codes.label)

    def __str__(self):
        return f"{len(self)} tallies"

    @property
    def gold(self):
        return pd.Series(self.codes.gold, self.items).dropna()

    def to_frame(self):
        item, coder, label, _ = self.codes
        return pd.DataFrame({"item": self.items[item], "coder": self.coders[coder], "label": label})

    def fingerprint(self):
        return digest(*self.codes[:3])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TallyDesign:
    item: np.ndarray
    weight: np.ndarray
    items: int = field(metadata={"static": True})


class PoissonTallies(Likelihood):
    support = dist.constraints.real_vector

    def __init__(self, design, rate):
        self.design, self.rate = design, rate
        super().__init__(event_shape=design.item.shape)

    @property
    def parameters(self):
        return [self.rate]

    def log_prob(self, value):
        return self.design.weight * dist.Poisson(self.rate[self.design.item]).log_prob(value)


@alma.models.model(kind="tallies")
def poisson(design, labels=None):
    with numpyro.plate("item", design.items):
        rate = numpyro.sample("rate", dist.Gamma(2.0, 0.1))
    numpyro.sample("label", PoissonTallies(design, rate), obs=labels)


class TallyModelling(Modelling[Tallies]):
    wording = Wording("item", "count alike", {"error": Field("Mean miscount", decimal, bar=True)})

    def whole(self, data):
        design = TallyDesign(data.codes.item, np.ones(len(data)), len(data.items))
        return Block(design, data.codes.label)

    def lay_out(self, data, **arrangement):
        one_block = jax.tree.map(lambda array: array[None, None], self.whole(data))
        return Layout(one_block, np.arange(len(data)))

    def tables(self, data, placed, posterior, probabilities):
        (item, coder, label, _), rate = data.codes, posterior.mean()["rate"].astype(float)
        error = np.bincount(coder, label - rate[item]) / np.bincount(coder)
        return {
            "labels": pd.DataFrame({"label": rate}, data.items),
            "coders": pd.DataFrame({"error": error, "flags": ""}, data.coders),
        }

    def facts(self, fit):
        return [f"The fullest is {fit.labels['label'].idxmax()}."]

    def shown(self, fit):
        return {"Rates": fit.labels}


class TallyKind(Kind[Tallies]):
    record = Tallies
    options = ("gold",)

    def recognises(self, table):
        return "tally" in table

    def from_table(self, table, log, options):
        (item, items), (coder, coders) = (table[role].factorize() for role in ("item", "coder"))
        gold = pd.Series(options.gold, dtype=float).reindex(items).to_numpy()
        codes = TallyCodes(item, coder, table["tally"].to_numpy(int), gold)
        return Tallies(items=items.rename("item"), coders=coders.rename("coder"), codes=codes)

    def default_model(self, data):
        return poisson

    def score(self, result, data):
        return (result.labels["label"] - data.gold).abs().mean()

    def modelling(self):
        return TallyModelling()


TABLE = pd.DataFrame(
    {"item": ["jar", "jar", "tin", "tin"], "coder": ["ann", "bob"] * 2, "tally": [40, 44, 9, 13]}
)
MEANS = (2 + np.array([84, 22])) / (0.1 + 2)  # the gamma prior is conjugate


@pytest.fixture(scope="module")
def fit():
    with registered(TallyKind()):
        data = alma.read(TABLE, gold={"jar": 45})
        yield alma.fit(data, method="nuts", chains=2, draws=500, warmup=200)


def test_it_is_recognised_and_read(fit):
    assert isinstance(fit.data, Tallies)
    assert fit.data.to_frame()["label"].tolist() == [40, 44, 9, 13]


def test_its_default_model_finds_the_exact_posterior(fit):
    np.testing.assert_allclose(fit.labels["label"], MEANS, rtol=0.03)
    assert "The fullest is jar." in repr(fit)


def test_it_is_scored(fit):
    assert alma.score(fit) == pytest.approx(45 - fit.labels["label"]["jar"])


def test_it_is_saved_and_reopened(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = alma.open_fit(tmp_path / "fit.nc", model=poisson)
    assert again.data.fingerprint() == fit.data.fingerprint()
    pd.testing.assert_frame_equal(again.coders, fit.coders)
    assert repr(again) == repr(fit)


@pytest.mark.filterwarnings("error::alma_models.AlmaWarning")
def test_it_is_reported(fit, tmp_path):
    alma.write_report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in ("The fullest is jar.", "Mean miscount", "Agreement does not apply to tallies."):
        assert text in page


@pytest.mark.parametrize(
    "verb", [alma.predict, alma.next_labels, alma.predictive_check], ids=lambda verb: verb.__name__
)
def test_a_verb_that_it_lacks_is_refused(fit, verb):
    with pytest.raises(alma.AlmaError, match="does not apply to tallies"):
        verb(fit)
