"""Python imports this when it starts. It hooks pytest and unittest if and when they are imported."""

from __future__ import annotations

import importlib
import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every Python
if TYPE_CHECKING:
    from typing import Any

_HOOKS = os.path.dirname(os.path.abspath(__file__))
_HOOKED = {"_pytest.config": "callboard_pytest", "unittest.runner": "callboard_unittest"}


class _Finder:
    def __init__(self) -> None:
        self._waiting = dict(_HOOKED)

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name not in self._waiting:
            return None
        from importlib.util import find_spec

        hook = self._waiting.pop(name)
        spec: Any = find_spec(name)
        if spec is None or not hasattr(spec.loader, "path"):  # any other loader is shared between modules
            return spec
        execute = spec.loader.exec_module

        def execute_and_hook(module: object) -> None:
            execute(module)
            sys.path.append(_HOOKS)
            try:
                importlib.import_module(hook).install(module)
            finally:
                sys.path.remove(_HOOKS)

        spec.loader.exec_module = execute_and_hook
        return spec


def _make_way() -> None:
    """Leaves the import path as it would have been, and runs the `sitecustomize` that this one hides."""
    sys.path[:] = [entry for entry in sys.path if entry != _HOOKS]
    own = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    if "CALLBOARD_REPORTS" in os.environ:
        sys.meta_path.insert(0, _Finder())
    _make_way()
