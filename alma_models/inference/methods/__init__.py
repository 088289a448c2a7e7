"""The methods, which of them a model can use, and which one `auto` picks."""

from alma_models.errors import AlmaError, require_choice
from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.conjugacy import why_not_conjugate, why_not_constant
from alma_models.inference.devices import DeviceChoice, find_devices
from alma_models.inference.memory import gigabytes, needed_bytes, shortage
from alma_models.inference.methods import adam, gibbs, map, nuts, svi, vb
from alma_models.inference.posterior import DRAWS, default_draws
from alma_models.inference.sampling import CHAINS
from alma_models.inference.types import Method, Settings
from alma_models.likelihoods.classifier import LOSS


def _why_no_posterior(bound: BoundModel) -> str | None:
    scores = bound.structure.scores
    return f"it is fitted to {scores}, which gives no posterior" if LOSS in scores else None


METHODS = {
    "nuts": Method(nuts.run, "exact", _why_no_posterior, affordable=500_000),
    # Drawing the classes of a pattern costs several times what it does for one item.
    "gibbs": Method(gibbs.run, "exact", why_not_conjugate, merge_below=0.1, affordable=1_000_000),
    "svi": Method(svi.run, "approximate", _why_no_posterior, batch_size=svi.BATCH_SIZE),
    "vb": Method(vb.run, "approximate", why_not_constant, precise=True),
    "map": Method(map.run, "point", map.why_no_mode, precise=True),
    "adam": Method(adam.run, "point", adam.why_not_trainable, batch_size=adam.BATCH_SIZE),
}


AFFORDABLE_WITHOUT_VB = 3_000_000  # svi is slower and rougher, so sampling is worth a few minutes


def offered(bound: BoundModel) -> list[str]:
    """The methods that can fit this model."""
    return [name for name, method in METHODS.items() if method.why_not(bound) is None]


def require_usable(
    name: str,
    bound: BoundModel,
    settings: Settings,
    options: list[str],
    device: DeviceChoice = None,
) -> None:
    """Refuse a method that cannot fit this model, has not these options, or would not fit."""
    method = METHODS[name]
    if reason := method.why_not(bound):
        raise AlmaError(
            f"{bound.model.name} cannot use {name}, because {reason}. "
            f"It can use: {', '.join(offered(bound))}."
        )
    for option in options:
        require_choice(f"option of {name}", option, method.options)
    devices = find_devices(device)
    if lacking := shortage(*_bytes(name, bound, settings), devices):
        usual = {other: _bytes(other, bound, Settings()) for other in offered(bound)}
        lighter = min(
            (other for other, needed in usual.items() if not shortage(*needed, devices)),
            key=lambda other: (METHODS[other].gives == "point", sum(usual[other])),
            default=None,
        )
        remedy = (
            f"With its defaults, method={lighter!r} would need {gigabytes(sum(usual[lighter]))}."
            if lighter
            else "No method would fit: use a smaller model or less data."
        )
        raise AlmaError(
            f"Fitting {bound.model.name} by {name} would need about {gigabytes(lacking.needed)} "
            f"of {lacking.memory}, and {gigabytes(lacking.free)} is free. {remedy}"
        )


def choose(placed: PlacedModel, settings: Settings) -> tuple[str, str]:
    """The method for `auto`, and why: exact while that is affordable, approximate beyond."""
    bound, usable = placed.bound, offered(placed.bound)
    # With a hidden choice behind every label, gibbs mixes slowly.
    exact = "gibbs" if "gibbs" in usable and not bound.structure.flow.sums else "nuts"
    approximate = "vb" if "vb" in usable else "svi"
    affordable = METHODS[exact].affordable if "vb" in usable else AFFORDABLE_WITHOUT_VB
    if placed.work > affordable * len(placed.devices):
        return approximate, f"exact sampling by {exact} would be slow on data of this size"
    if shortage(*_bytes(exact, bound, settings), placed.devices):
        return approximate, f"the draws of {exact} would not fit in memory"
    return exact, "exact sampling is affordable"


def _bytes(name: str, bound: BoundModel, settings: Settings) -> tuple[int, int]:
    method, size = METHODS[name], bound.structure.size
    chains = settings.chains or CHAINS if method.gives == "exact" else 1
    if method.gives == "exact":
        held = chains * (settings.draws or DRAWS)
    elif name == "svi":
        held = settings.draws or default_draws(size)
    else:
        held = 0
    return needed_bytes(bound, chains, held)
