"""Settings that are not numbers, in forms that a saved fit can hold without pickle."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.classes import match_classes
from alma_models.data.names import as_index, locate
from alma_models.errors import AlmaError
from alma_models.models.declaration import Model
from alma_models.text import counted, listed


class UserNetwork(str):
    """A user's module. As text, which is all that is saved of it, it gives the arrays' shapes."""

    module: Any = None

    @classmethod
    def of(cls, given: Any) -> "UserNetwork":
        if isinstance(given, str):
            return given if isinstance(given, cls) else cls(given)
        import equinox

        if not (isinstance(given, equinox.Module) and callable(given)):
            raise AlmaError(
                f"network takes a callable equinox.Module, such as equinox.nn.MLP(...), not a "
                f"{type(given).__name__}."
            )
        shapes = [array.shape for array in jax.tree.leaves(given) if equinox.is_array(array)]
        network = cls(f"{type(given).__name__}{shapes}")
        network.module = given
        return network

    def parts(self) -> tuple[Any, Any]:
        """Its arrays, and the rest."""
        if self.module is None:
            raise AlmaError(
                f"This needs the code of the network {self}; a saved fit holds only its weights. "
                "Build the module again, and use open_fit(path, model=the_model(network=module))."
            )
        import equinox

        return equinox.partition(self.module, equinox.is_array)


class Targets(NamedTuple):
    """Class probabilities by item."""

    items: pd.Index
    classes: pd.Index
    values: bytes  # as little-endian float32, which is compact to save

    @classmethod
    def of(cls, given: Any) -> "Targets":
        if isinstance(given, tuple) and len(given) == 3 and isinstance(given[2], bytes):
            return cls(*given)
        table = getattr(given, "probabilities", given)
        if isinstance(table, Mapping):
            table = pd.Series(list(table.values()), as_index(table))
        if isinstance(table, pd.Series):
            table = pd.get_dummies(table)
        try:
            values = table.to_numpy("<f4")
        except (AttributeError, TypeError, ValueError) as error:
            raise AlmaError(
                "targets takes a fit, a consensus, a DataFrame of items x classes, or a Series of "
                "one class for each item."
            ) from error
        if table.index.has_duplicates:
            repeated = table.index[table.index.duplicated()]
            raise AlmaError(
                f"There are several targets for {listed(repeated)}. Give each item one."
            )
        return cls(table.index, table.columns, values.tobytes())

    def of_items(self, data: Annotations) -> np.ndarray:
        """Items x classes in the order of `data`, with rows that sum to 1."""
        column = match_classes(self.classes, data.classes)
        if (column < 0).any():
            raise AlmaError(
                f"The targets have the classes {listed(self.classes[column < 0])}, and the data "
                f"have {listed(data.classes, 12)}. Rename them, or declare them with classes=."
            )
        values = np.frombuffer(self.values, "<f4").reshape(len(self.items), len(self.classes))
        table = np.zeros((len(values) + 1, len(data.classes)))
        np.add.at(table[:-1].T, column, values.T)
        table = table[locate(data.items, self.items)]  # an absent item gets the last row
        total = table.sum(axis=1)
        if (wrong := ~(np.isfinite(total) & (total > 0) & (table >= 0).all(axis=1))).any():
            raise AlmaError(
                f"The targets of {counted(int(wrong.sum()), 'item')} are missing, negative or all "
                f"0: {listed(data.items[wrong])}. Give every item probabilities, under its name."
            )
        return table / total[:, None]

    def __repr__(self) -> str:
        return f"<probabilities for {counted(len(self.items), 'item')}>"


class Learner(Model):
    """A model whose settings may include a `network` and `targets`."""

    @classmethod
    def of(cls, model: Model) -> "Learner":
        return cls(*model._arguments())

    def __call__(self, **settings: Any) -> Model:
        for name, form in (("network", UserNetwork), ("targets", Targets)):
            if settings.get(name) is not None:
                settings[name] = form.of(settings[name])
        own, saved = self.settings.get("network"), settings.get("network")
        if own is not None and saved is not None and saved.module is None:
            if own != saved:
                raise AlmaError(f"The saved fit has the network {saved}, not {own}. Pass that one.")
            settings["network"] = own
        return super().__call__(**settings)
