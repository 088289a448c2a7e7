"""Runs described in a TOML file. It holds names and numbers only, so it can never run code."""
