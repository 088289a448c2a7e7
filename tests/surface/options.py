"""The options that no signature shows. Each is listed once a call with it has worked."""

import contextlib
import re
import tempfile
from pathlib import Path

import alma_models as alma
from tests.surface.describing import Entries, described, variables
from tests.surface.inputs import data_of, readings, saved, write_side_files

_FEW = {"chains": 1, "draws": 8, "warmup": 8}
METHODS = {
    "nuts": _FEW | {"target_accept": 0.8, "max_tree_depth": 2, "thin": 1},
    "gibbs": _FEW | {"thin": 1},
    "svi": {"draws": 8, "guide": "normal", "batch_size": 40, "learning_rate": 0.01, "max_steps": 9},
    "vb": {"draws": 8, "restarts": 1, "tolerance": 1e-3, "max_steps": 9},
    "map": {"max_steps": 9},
    "adam": {"batch_size": 120, "learning_rate": 0.01, "held_out": 0.2, "max_epochs": 2},
}
_SIMULATIONS = {
    "classes": {"classes": 3},
    "sequences": {"classes": 1, "length": 3, "words": 4},
    "mentions": {"classes": ["DN", "DO"]},
    "comparisons": {"ties": True, "features": 2},
    "best_worst": {"shown": 3},
    "ratings": {"features": 2},
}
_CROWDKIT = {"n_iter": 5, "tol": 0.1, "initial_error_strategy": None, "silent": True}
_CROWDKIT |= {"m_step_max_iter": 5, "m_step_tol": 0.1, "n_restarts": 1, "method": "vb"}
_CROWDKIT |= {"smoothing": 0.1, "default_noise": 0.5, "random_state": 0, "verbose": 0}
_CROWDKIT |= {"inference": "vb", "priors": None, "seed": 0}


def of_read() -> Entries:
    taken = {}
    for kind, table, options in readings():
        options |= {"kind": kind} | ({"tokenizer": _by_hyphen} if "text" in options else {})
        assert alma.read(table, **options).kind == kind
        taken.setdefault(f"read for {kind}", set()).update(options)
    with tempfile.TemporaryDirectory() as folder:
        for files, options in write_side_files(Path(folder)):
            alma.read(files, **options)
            taken.setdefault("read for files", set()).update(options)
    yield from ((owner, sorted(names)) for owner, names in taken.items())


def _by_hyphen(text):
    return [match.span() for match in re.finditer(r"[^-]+", text)]


def of_methods() -> Entries:
    """Without the cost of a fit: the refusal of an unknown option lists the known ones."""
    for method, options in METHODS.items():
        like = saved("learning" if method == "adam" else "gibbs")
        try:
            alma.fit(like.data, like.model_name, method=method, unheard_of=1)
        except alma.AlmaError as error:
            yield method, sorted({*options, "start"} & {*re.findall(r"\w+", str(error))} - {*_FEW})


def of_method(method) -> Entries:
    options = METHODS[method] | ({"start": saved("gibbs")} if method == "vb" else {})
    like = saved("learning" if method == "adam" else "gibbs")
    fit = alma.fit(like.data, like.model_name, method=method, **options)
    yield "options", sorted(options)
    yield from described("fit", fit)
    yield from variables("idata", fit.to_arviz(log_likelihood=False))


class _Reached(BaseException):
    """The options were taken. Drawing the labels would only cost time."""


def of_simulate() -> Entries:
    def stop(design, labels=None):
        raise _Reached

    for kind, options in _SIMULATIONS.items():
        with contextlib.suppress(_Reached):
            alma.simulate(alma.models.model(kind=kind)(stop), items=6, coders=3, **options)
        yield kind, sorted(options)


def of_crowdkit() -> Entries:
    rows = data_of("classes").to_frame().rename(columns={"item": "task", "coder": "worker"})
    for name in alma.crowdkit.__all__:
        estimator = getattr(alma.crowdkit, name)(**_CROWDKIT).set_params(**_CROWDKIT)
        yield f"options of {name}", sorted(_CROWDKIT)
        yield f"{name}.get_params()", sorted(estimator.get_params())
        if name in ("DawidSkene", "MajorityVote"):  # a model and a rule
            yield from described(name, estimator.fit(rows))
