"""What a command says when the extra that it needs is not installed."""

from importlib.util import find_spec

from ..errors import lacks_extra


def require_extra(extra: str, *modules: str) -> None:
    try:
        installed = all(find_spec(module) for module in modules)
    except ModuleNotFoundError:  # a package above the module is missing
        installed = False
    if not installed:
        raise lacks_extra("This", extra)
