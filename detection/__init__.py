"""Tells a project's set-up and checks from the settings and from the project's own files."""

from .composing import detect
from .recipe import ROOT, Check, Given, Recipe, Step
from .tools import MANIFESTS, home_page

__all__ = ["MANIFESTS", "ROOT", "Check", "Given", "Recipe", "Step", "detect", "home_page"]
