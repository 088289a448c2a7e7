"""Files, tables and public data sets into `Annotations`."""

from alma_models.readers.public import datasets, load
from alma_models.readers.reading import read

__all__ = ["datasets", "load", "read"]
