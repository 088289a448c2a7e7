"""The peer for sampling: `dawid_skene.stan` on CmdStan."""

import functools
import logging
import os
import shutil
from pathlib import Path

import numpy as np

import alma_models as alma
from alma_models.files import cache_folder
from benchmarks.measuring import least_ess, timed

RUNS = 3


@functools.cache
def stan_sampling(name: str) -> tuple[float, float]:
    """Median seconds, without compilation, and median effective draws a second."""
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    program = cache_folder() / "stan" / "dawid_skene.stan"
    program.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(Path(__file__).with_name(program.name), program)
    model = cmdstanpy.CmdStanModel(stan_file=program)

    data = alma.load(name)
    coders, classes = len(data.coders), len(data.classes)
    arguments = {
        "items": len(data.items),
        "coders": coders,
        "classes": classes,
        "labels": len(data),
        "cell": data.codes.coder * classes + data.codes.label + 1,
        "start": np.concatenate([[0], data.labels_per_item().cumsum()]) + 1,
    }
    # Stan's random starts can flip a chain, which would flatter us: start it at the prior mean.
    rows = (1 + 3 * np.eye(classes)) / (classes + 3)
    start = {
        "prevalence": np.full(classes, 1 / classes),
        "confusion": np.repeat(rows[:, None], coders, 1),
    }
    figures = []
    for seed in range(1, 1 + RUNS):
        seconds, fit = timed(
            model.sample,
            arguments,
            chains=4,
            parallel_chains=min(4, os.cpu_count() or 1),
            inits=start,
            seed=seed,
            show_progress=False,
        )
        draws = fit.draws()[..., len(fit.method_variables()) :].swapaxes(0, 1)
        figures.append((seconds, least_ess([draws]) / seconds))
    seconds, rate = np.median(figures, axis=0)
    return float(seconds), float(rate)
