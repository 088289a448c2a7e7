"""Runs described in a TOML file. It holds names and numbers only, so it can never run code."""

from alma_models.configuration.config import Config, read_config
from alma_models.configuration.runs import arguments_of, require_possible
from alma_models.configuration.schema import Table

__all__ = ["Config", "Table", "arguments_of", "read_config", "require_possible"]
