"""Bayesian models of annotation.

The names in `__init__.pyi`, and those in the `__all__` of `models`, `plots` and `crowdkit`, are the
public interface. They load on first use, so that importing the package is quick and starts no JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
