"""Mentions. Models see their candidates, which are laid out as class labels are."""

from alma_models.inference.kinds.classes import lay_out, whole

__all__ = ["lay_out", "whole"]
