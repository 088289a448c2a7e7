"""The `alma` command."""

from alma_models.cli.entry import main

__all__ = ["main"]
