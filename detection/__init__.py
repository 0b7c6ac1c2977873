"""Tells a project's set-up and checks from the settings and from the project's own files."""

from .composing import detect
from .recipe import ROOT, Check, Given, Recipe, Step
from .tools import MAKEFILES, MANIFESTS, home_page

__all__ = ["MAKEFILES", "MANIFESTS", "ROOT", "Check", "Given", "Recipe", "Step", "detect", "home_page"]
