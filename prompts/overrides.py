"""Finds the faults in the user's templates, and names the file and the line."""

import traceback
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from typing import Any

from jinja2 import Environment, TemplateError, TemplateSyntaxError, meta, nodes

from ..bus.checks import CheckResult
from ..bus.work import Assignment, Brief, Module, ModuleMap, Note, Role, Teammate
from ..config import PROMPTS_FOLDER, suggestion
from ..errors import BadInput

_FAULTS = (TemplateError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError, RecursionError)


@contextmanager
def blamed(overrides: Collection[str], files: Mapping[str, str] | None = None) -> Generator[None]:
    """Turns a failure inside one of the user's templates into BadInput."""
    try:
        yield
    except _FAULTS as error:
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            if (name := frame.f_code.co_filename.removeprefix("prompt:")) in overrides:
                file = files[name] if files else f"{PROMPTS_FOLDER}/{name}.j2"
                cause = "it includes itself" if isinstance(error, RecursionError) else str(error).rstrip(".")
                raise _fault(file, line, f"{cause}. Mend that line.") from None
        raise


def check(environment: Environment, overrides: Mapping[str, str], files: Mapping[str, str], known: list[str]) -> None:
    for name, text in overrides.items():
        _check_names(environment, text, files[name], known)
    # Only a trial finds a misspelt attribute, or a template that includes itself.
    for name in overrides:
        for resumed in (False, True):
            with blamed(overrides, files):
                environment.get_template(name).render(dict(_example()), resumed=resumed)


def _check_names(environment: Environment, text: str, file: str, known: list[str]) -> None:
    if not text.strip():
        raise BadInput(f"{file} is empty. Write the prompt in it, or remove it.")
    try:
        tree = environment.parse(text)
        used = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        raise _fault(file, error.lineno, f"{str(error.message).rstrip('.')}. Mend that line.") from None
    except RecursionError:
        raise BadInput(f"{file} is nested too deeply. Simplify it.") from None
    variables = [*Brief.model_fields, "resumed"]
    for node in tree.find_all(nodes.Name):
        if node.name in used and node.name not in variables:
            raise _fault(file, node.lineno, f'unknown variable "{node.name}".{suggestion(node.name, variables)}')
    for include in tree.find_all(nodes.Include):
        if isinstance(include.template, nodes.Const) and (name := str(include.template.value)) not in known:
            raise _fault(file, include.lineno, f'there is no prompt called "{name}".{suggestion(name, known)}')


def _fault(file: str, line: int, cause: str) -> BadInput:
    return BadInput(f"{file}, line {line}: {cause}")


def _example() -> Brief:
    """A brief with every field filled."""
    some = ("text",)
    mate = Teammate(agent="text", task="text", title="text", state="text", summary="text", files=some, exports=some)
    module = Module(name="text", responsibility="text", stack="text", paths=some, depends_on=some)
    checked = CheckResult(passed=True, command="text", output="text", excused=some)
    texts: dict[str, Any] = {name: "text" for name, field in Brief.model_fields.items() if field.annotation is str}
    return Brief(
        task=Assignment(agent="text", task="text", id="text", why="text", needs=some, files=some, exports=some),
        roster=(Role(name="text", description="text", instructions="text"),),
        cap=2,
        modules=ModuleMap(version=1, modules=(module,)),
        needs=(mate,),
        team=(mate,),
        lessons=some,
        preferences=some,
        conflicts=some,
        warnings=some,
        baseline=checked,
        checked=checked,
        notes=(Note(agent="text", text="text", task="text"),),
        attachments=some,
        commits=some,
        commit_rules="text",
        **texts,
    )
