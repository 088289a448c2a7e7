"""The results of a model of anaphora."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd

from alma_models.data.consensus import TIE_MARGIN, labels_given
from alma_models.data.entities import NO_ENTITY, mention_tables
from alma_models.data.mentions import Mentions
from alma_models.inference.binding import PlacedModel
from alma_models.inference.evaluation import at_each_draw
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Posterior
from alma_models.inference.problem import Problem, Values
from alma_models.results.profiles import draws_for_profiles
from alma_models.results.record import Fit
from alma_models.results.summary import flag_counts, least_accurate, sureness
from alma_models.scoring.coders import LEAST_LABELS, SPAMMER_SKILL, flag_texts, summary, sure
from alma_models.text import counted

FLAGS = ("spammer", "too few labels")


def tables(
    data: Mentions, placed: PlacedModel, posterior: Posterior, probabilities: np.ndarray
) -> dict[str, Any]:
    """A coder's `accuracy` is how often they give the right reading: their sensitivity, averaged
    over the classes by how often each is right."""
    right = probabilities[:, 1]
    draws = at_each_draw(placed, _by_coder_and_class, draws_for_profiles(placed, posterior))
    prevalence, sensitivity, specificity = (np.moveaxis(part, 0, -1) for part in draws)
    group = data.modelled.codes.group
    true, false = (np.bincount(group, p, len(data.classes)) + 1e-9 for p in (right, 1 - right))
    accuracy, rejection = (
        np.average(part, axis=1, weights=weights)
        for part, weights in ((sensitivity, true), (specificity, false))
    )
    coders = labels_given(data)
    raised = (
        sure(accuracy + rejection - 1 < SPAMMER_SKILL),
        coders["labels"] < LEAST_LABELS,
    )
    columns = summary(accuracy, "accuracy{}")
    columns["flags"] = flag_texts(raised, FLAGS)
    for index, name in enumerate(data.classes):
        for measure, part in (("sensitivity", sensitivity), ("specificity", specificity)):
            figures = summary(part[:, index], measure + "{}")
            columns |= {f"{column}[{name}]": values for column, values in figures.items()}
    return mention_tables(data, right, TIE_MARGIN) | {
        "coders": pd.concat([coders, pd.DataFrame(columns, data.coders)], axis=1),
        "prevalence": pd.DataFrame(
            summary(prevalence, "prevalence{}"), data.classes.rename("class")
        ),
    }


def facts(fit: Fit[Mentions]) -> list[str]:
    labels = fit.labels
    sizes = labels.loc[labels["entity"] != NO_ENTITY, "entity"].value_counts()
    return [
        sureness(labels, "mention"),
        f"Doubtful: {counted(int((labels['likely'] == 0).sum()), 'mention')} with no likely "
        f"reading, {int((labels['likely'] > 1).sum()):,} with several.",
        f"Entities: {len(sizes):,}, of which {int((sizes > 1).sum()):,} have several mentions; "
        f"{counted(int((labels['bad_link'] != '').sum()), 'bad link')}.",
        *flag_counts(fit.data, fit.coders, FLAGS),
    ]


def shown(fit: Fit[Mentions]) -> dict[str, pd.DataFrame]:
    assert fit.prevalence is not None
    caption = "The share of each class's candidates that are right"
    return {caption: fit.prevalence} | least_accurate(fit.data, fit.coders)


def _by_coder_and_class(problem: Problem, block: Block, values: Values) -> Any:
    """Run the model on one candidate of each class, with a vote from every coder."""
    coders, groups = block.design.coders, block.design.groups
    coder, item = np.indices((coders, groups)).reshape(2, -1)
    sizes = {"items": groups, "labels": len(item)}
    design = replace(block.design, item=item, coder=coder, group=np.arange(groups), **sizes)
    likelihood = problem.likelihood(values, Block(design, 0 * item))
    weights = jnp.broadcast_to(likelihood.log_weights, (groups, 2, 1))
    rows = likelihood.log_emissions[likelihood.contexts()].reshape(coders, groups, 2, 2)
    return [jnp.exp(logs) for logs in (weights[:, 1, 0], rows[..., 1, 1], rows[..., 0, 0])]
