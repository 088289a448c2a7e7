"""Every public function says what it takes and returns, and its examples run."""

import doctest
import inspect
import pkgutil
import re
import tempfile
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import alma_models as alma

PACKAGE = Path(alma.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def public():
    names = [f"alma_models:{name}" for name in sorted(alma.__all__)]
    names += [f"alma_models.plots:{name}" for name in alma.plots.__all__]
    names += [f"alma_models:Fit.{name}" for name in vars(alma.Fit) if not name.startswith("_")]
    functions = [name for name in names if inspect.isfunction(pkgutil.resolve_name(name))]
    estimators = [f"alma_models.crowdkit:{name}" for name in alma.crowdkit.__all__]
    return [*functions, *estimators, "alma_models.models:model"]


def lacking(thing):
    """The sections that its docstring lacks, and the parameters that it does not describe."""
    parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(thing), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    entries = re.findall(r"^(\S[^:\n]*).*\n {4}\S", sections.get("Parameters", ""), re.MULTILINE)
    described = set(re.findall(r"\w+", " ".join(entries)))
    parameters = [name for name in inspect.signature(thing).parameters if name != "self"]
    needed = ["Parameters"] * bool(parameters)
    needed += ["Attributes" if inspect.isclass(thing) else "Returns"]
    return [
        *(name for name in needed if name not in sections),
        *["Examples"] * (">>> " not in sections.get("Examples", "")),
        *(name for name in parameters if name not in described),
    ]


@pytest.mark.parametrize("name", public())
def test_a_public_function_has_parameters_returns_and_examples(name):
    assert lacking(pkgutil.resolve_name(name)) == []


def test_what_a_docstring_lacks_is_found():
    def function(told, bare, forgotten):
        """A story that mentions `forgotten`.

        Parameters
        ----------
        told : int
            This one is explained.
        bare : int
        """

    assert lacking(function) == ["Returns", "Examples", "bare", "forgotten"]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, tmp_path, monkeypatch):
    """They start from no names, as they would if pasted into a notebook."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    plt.switch_backend("agg")
    result = doctest.testmod(import_module(module), globs={}, verbose=False)
    plt.close("all")
    assert result.attempted
    assert not result.failed
