"""Turns a template and a brief into a prompt, with the user's overrides."""

import importlib
import re
import threading
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..bus.work import Brief
from ..config import MAX_SETTINGS_BYTES, PROMPTS_FOLDER, read_text, suggestion
from ..errors import BadInput
from ..text import headline

if TYPE_CHECKING:
    from jinja2 import Environment

SUFFIX = ".j2"
_TEMPLATES = Path(__file__).with_name("templates")
_COMMON = (
    *("identity", "project", "assignment", "attachments", "check-baseline", "report-format", "teammates"),
    *("worker-context", "worker-initial", "lead-context", "delegation-prefix", "plan-format", "leader-create"),
    *("worker-reviewer-initial", "check-result", "check-evidence", "results", "notes", "leader-result"),
)
"""In the order in which they are likely to be needed."""
_rendering = threading.Lock()


def names() -> list[str]:
    return sorted(path.stem for path in _TEMPLATES.glob(f"*{SUFFIX}"))


@cache
def source(name: str) -> str:
    if name not in (known := names()):
        raise BadInput(f'There is no prompt called "{name}".{suggestion(name, known)}')
    return (_TEMPLATES / f"{name}{SUFFIX}").read_text(encoding="utf-8")


def render(template: str, brief: Brief, *, resumed: bool, overrides: Mapping[str, str]) -> str:
    """With `resumed`, only what the conversation does not hold yet. An override that fails is BadInput."""
    from .overrides import blamed

    # Turns that begin together would each compile the same templates.
    with blamed(overrides), _rendering:
        compiled = environment(tuple(sorted(overrides.items()))).get_template(template)
        return compiled.render(dict(brief), resumed=resumed).strip() + "\n"


def warm() -> None:
    """Compiles the templates that nearly every run uses."""
    importlib.import_module(".overrides", __package__)
    for name in _COMMON:
        with _rendering:
            environment(()).get_template(name)


def load_overrides(root: Path) -> dict[str, str]:
    """The user's templates by name. A bad one is BadInput that names the file and the line."""
    folder = root / PROMPTS_FOLDER
    if not folder.is_dir():
        return {}
    from .overrides import check

    known = names()
    overrides: dict[str, str] = {}
    files: dict[str, str] = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "#")) or path.name.endswith("~"):
            continue
        name = path.name.partition(".")[0].lower()
        file = f"{PROMPTS_FOLDER}/{path.name}"
        if name not in known:
            raise BadInput(f'{file}: there is no prompt called "{name}".{suggestion(name, known)}')
        if name in files:
            raise BadInput(f"{files[name]} and {file} override the same prompt. Remove one.")
        overrides[name] = read_text(path, MAX_SETTINGS_BYTES)
        files[name] = file
    check(environment(tuple(sorted(overrides.items()))), overrides, files, known)
    return overrides


@lru_cache(maxsize=8)
def environment(overrides: tuple[tuple[str, str], ...]) -> "Environment":
    from jinja2 import FunctionLoader, StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    own = dict(overrides)

    # The file name is the template's name, so that a traceback says which override failed.
    def load(name: str) -> tuple[str, str, None]:
        return own[name] if name in own else source(name), f"prompt:{name}", None

    made = ImmutableSandboxedEnvironment(
        loader=FunctionLoader(load),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    made.filters.update(quote=_quote, line=_line)  # pyright: ignore[reportUnknownMemberType]
    return made


def _quote(text: str, language: str = "quote") -> str:
    """Fences other people's text, so that nothing in it passes for part of the prompt, or of an echoed reply."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _line(text: str, limit: int = 200) -> str:
    """One line. What could hold JSON is marked as code, which the readers pass over."""
    line = headline(" ".join(text.split()), limit)
    return f"`` {line} ``" if "{" in line else line
