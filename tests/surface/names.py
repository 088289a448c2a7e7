"""What can be seen without running anything."""

import inspect

import alma_models as alma
from tests.surface.describing import Entries, is_ours, members, methods, signature

MODELS = {
    name: model
    for name in alma.models.__all__
    if isinstance(model := getattr(alma.models, name), alma.models.Model)
}


def names() -> Entries:
    modules = {"alma": alma, "models": alma.models, "plots": alma.plots, "crowdkit": alma.crowdkit}
    public = {
        f"{prefix}.{name}": getattr(module, name)
        for prefix, module in modules.items()
        for name in module.__all__
    }
    yield from ((prefix, sorted(module.__all__)) for prefix, module in modules.items())
    for owner, value in public.items():
        if inspect.isclass(value):
            yield from _of_class(owner, value, public.values())
        elif value is alma.read:  # its keywords depend on the kind, so they are tried in calls
            yield f"{owner}()", signature(value).partition(" *")[0]
        elif callable(value) and not isinstance(value, alma.models.Model):
            yield f"{owner}()", signature(value)


def settings() -> Entries:
    for name, model in MODELS.items():
        model(**model.priors, **model.options)
        yield f"{name}.priors", list(model.priors)
        yield f"{name}.options", list(model.options)
        yield f"{name}.kinds", list(model.kinds)
        yield f"{name}.function()", signature(model.function)


def _of_class(owner, cls, public) -> Entries:
    yield owner, members(cls)
    bases = [base for base in cls.__mro__[1:-1] if base in public or not is_ours(base)]
    yield f"{owner} is a", [base.__name__ for base in bases]
    yield from methods(owner, cls)
    if not issubclass(cls, Exception):
        arguments = signature(cls)
        # No program can build one that requires a private argument.
        if not any(part[0] == "_" and part[-1] != "=" for part in arguments.split()):
            yield f"{owner}()", arguments
