"""What programs can see of the package, found through its public interface alone.

A surface maps each section to its entries. An entry is a signature, as text, or a list of names.
`python -m tests.surface NAME` records one in `tests/released/`, where `test_surface.py` finds it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.surface import commands, names, options, results
from tests.surface.describing import Entries
from tests.surface.inputs import KINDS

RELEASED = Path(__file__).parents[1] / "released"
SECTIONS: dict[str, Callable[[], Entries]] = {
    "names": names.names,
    "settings of models": names.settings,
    "options of read": options.of_read,
    "options of simulate": options.of_simulate,
    "options of crowdkit": options.of_crowdkit,
    "options of methods": options.of_methods,
    **{f"method {name}": partial(options.of_method, name) for name in options.METHODS},
    **{f"fit of {kind}": partial(results.of_fit, kind) for kind in KINDS},
    **{f"results for {kind}": partial(results.of_kind, kind) for kind in KINDS},
    "results of the rest": results.of_the_rest,
    "flags": commands.flags,
    "commands": commands.outputs,
    "config keys": commands.config_keys,
    **{f"criticism for {kind}": partial(results.of_criticism, kind) for kind in KINDS},
    **{f"commands for {kind}": partial(commands.outputs_for, kind) for kind in KINDS},
    **{f"model {name}": partial(results.of_model, name) for name in names.MODELS},
    "public data": commands.public_data,
}
# These compile for long, so they run with the slow tests.
DEAR = {"method nuts", "method svi", "method adam", "fit of ratings", "public data"}
DEAR |= {name for name in SECTIONS if name.startswith(("criticism for", "commands for", "model "))}
