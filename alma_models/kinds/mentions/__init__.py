"""Mentions, and the entities that they refer to."""
