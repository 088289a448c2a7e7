"""`aggregate`: only the best labels."""

import inspect
from typing import Any

from alma_models.data import Annotations, Consensus
from alma_models.errors import require_choice
from alma_models.readers.reading import Source, as_annotations
from alma_models.rules import RULES


def aggregate(data: Annotations | Source, rule: str | None = None, **options: Any) -> Consensus:
    """One label for each item.

    Parameters
    ----------
    data : Annotations
        Or anything that `read` takes without options.
    rule : {"majority", "bias_difference", "bias_ratio", "greedy_consensus"}, optional
        Without one, you get the best labels that the package can give, by a procedure that may
        improve from release to release. At present it fits `dawid_skene`, or `pooled` to vote
        counts.
    **options
        `tolerance` for `greedy_consensus`: how many disagreements a coder is forgiven (15).
        Without a rule: `seed`, `device` and `progress`.
    """
    if rule is not None:
        require_choice("rule", rule, RULES)
    method = _by_model if rule is None else RULES[rule]
    for option in options:
        accepted = list(inspect.signature(method).parameters)[1:]
        require_choice(f"option of {rule or 'aggregate'}", option, accepted)
    return method(as_annotations(data), **options)


def _by_model(
    data: Annotations, *, seed: int = 0, device: Any = "cpu", progress: bool | None = None
) -> Consensus:
    # Imported here so that rules never load JAX.
    from alma_models.fitting import fit

    result = fit(data, seed=seed, device=device, progress=progress)
    return Consensus(result.labels, result.probabilities, result.coders, result.model_name)
