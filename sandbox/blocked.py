"""Tells from a command's output what the sandbox stopped, and says which setting would open it."""

import json
import os
import re
from collections.abc import Callable

from ..config import SETTINGS_FILE, SandboxSettings
from ..errors import BadInput
from ..text import clip
from .confinement import Confinement
from .openings import WRITE_VARIABLE, require_narrow
from .protocol import Policy, within

MAX_SEARCHED = 20_000
MOST_PATHS = 3
_ADVICE = f"under [sandbox] in {SETTINGS_FILE}"
_REFUSAL = re.compile(r"permission ?denied|EACCES|EPERM|operation not permitted|AccessDenied|os error 13", re.I)
_WANT = re.compile(r"error|fail|missing|\bnot\b|\bno\b|unset|unbound|undefined|empty|require|must|need|\bset\b", re.I)
_NO_REGISTRY_LOGIN = re.compile(
    r"\bE401\b|ENEEDAUTH|YN0033|YN0041"
    r"|(?:install|download|fetch|resolve|transfer|index|registry|error: GET|Could not (?:GET|HEAD)).*\b401\b",
    re.I,
)
_NO_OTHER_LOGIN = re.compile(
    r"could not read Username|unable to locate credentials|could not load credentials|(?:missing|no) api[ _]key", re.I
)
NO_LOGIN = re.compile(f"{_NO_REGISTRY_LOGIN.pattern}|{_NO_OTHER_LOGIN.pattern}", re.I)
"""How installers and clients say that they have no login. A bare 401 is as likely the subject of a test."""
_NO_PACKAGE = re.compile(
    r"\bE40[34]\b|No matching distribution|not found in the package registry|Couldn't find package"
    r"|Authorization error accessing|Unable to find candidates"
)
"""A registry may pretend to a stranger that it has no such package."""
_PATH = re.compile(r"""(?<=['"`‘])/[^'"`’\n]+(?=['"`’])|(?:(?<![\w.:/-])|(?<=unix://))/[^\s'"`‘’:,()]+""")  # noqa: RUF001
_AFTER_A_SPACE = re.compile(r"""( [^/:\n]{1,255})/[^\s'"`‘’:,()]*""")  # noqa: RUF001


def explain(output: str, confinement: Confinement) -> list[str]:
    """A sentence for each thing that the command was refused, and that it would have had outside the sandbox."""
    text = output[-MAX_SEARCHED:]
    registries = _of_registries(text, confinement)
    # Where a registry's login is in a file, a list of all the user's secrets would only mislead.
    guess = not registries or bool(_NO_OTHER_LOGIN.search(text))
    variables = missed_variables(text, confinement.withheld, "commands", guess=guess)
    return [*blocked_paths(text, confinement), *variables, *registries]


def _of_registries(text: str, confinement: Confinement) -> list[str]:
    if not ((_NO_REGISTRY_LOGIN.search(text) or _NO_PACKAGE.search(text)) and (logins := confinement.registry_logins)):
        return []
    files = json.dumps([shown(login.path, confinement.home) for login in logins], ensure_ascii=False)
    what = "The sandbox keeps the logins of package registries from commands."
    return [f"{what} If one is needed, the user can add its file from `read = {files}` {_ADVICE}."]


def missed_variables(
    text: str, find_withheld: Callable[[], list[str]], whom: str, place: str = "", *, guess: bool = True
) -> list[str]:
    """A sentence, if the text complains of a variable that was withheld, or with `guess` of having no login.

    `place` is where to name the variable, if not under [sandbox].
    """
    complaints = "\n".join(line for line in text.splitlines() if _WANT.search(line) or NO_LOGIN.search(line))
    if not complaints:
        return []
    withheld = find_withheld()
    if names := [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", complaints)][:MOST_PATHS]:
        return [kept_variables(names, whom, place)]
    if guess and withheld and NO_LOGIN.search(complaints):
        what = f"The sandbox keeps these secret variables from {whom}: {clip(', '.join(withheld), 300)}."
        return [f"{what} If one is needed, the user can name it in {place or f'`env` {_ADVICE}'}."]
    return []


def kept_variables(names: list[str], whom: str, place: str = "") -> str:
    what = f"The sandbox keeps the secret {', '.join(names)} from {whom}."
    if place:
        return f"{what} To allow it, the user can name it in {place}."
    return f"{what} To allow it, the user can add `env = {json.dumps(names)}` {_ADVICE}."


def blocked_paths(text: str, confinement: Confinement) -> list[str]:
    if not _REFUSAL.search(text):
        return []
    policy = confinement.policy()
    lines = text.splitlines()
    # Some programs name the path a line or three above the cause.
    near = ["\n".join(lines[max(at - 3, 0) : at + 1]) for at, line in enumerate(lines) if _REFUSAL.search(line)]
    sentences: list[str] = []
    for passage in near:
        paths = (os.path.realpath(path) for path in reversed(_paths_in(passage.replace("\0", ""))))
        if path := next((path for path in paths if _is_blocked(path, policy)), None):
            sentences.append(sentence(path, policy, confinement))
    return list(dict.fromkeys(sentences))[:MOST_PATHS]


def _paths_in(text: str) -> list[str]:
    """A path without quotes goes on past a space if the disk has a folder of that name."""
    paths: list[str] = []
    for found in _PATH.finditer(text):
        end = found.end()
        while (more := _AFTER_A_SPACE.match(text, end)) and os.path.isdir(text[found.start() : more.end(1)]):
            end = more.end()
        paths.append(text[found.start() : end])
    return paths


def _is_blocked(path: str, policy: Policy) -> bool:
    # A refusal often names the program that met it, too.
    if policy.may_write(path) or (os.path.isfile(path) and os.access(path, os.X_OK)):
        return False
    # What has no folder in common with the disk is more likely the path of a web address.
    return not policy.may_read(path) or ((nearest := _nearest(path)) != "/" and os.access(nearest, os.W_OK))


def _nearest(path: str) -> str:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def shown(place: str, home: str) -> str:
    return f"~{place.removeprefix(home)}" if within(place, [home]) else place


def sentence(path: str, policy: Policy, confinement: Confinement) -> str:
    home = confinement.home
    if policy.may_read(path):
        key = "write"
        what = f"The sandbox blocked a write to {shown(path, home)}."
        if within(path, [os.path.realpath(confinement.checkout)]):
            return f"{what} That is the user's checkout. Work belongs in the worktree."
        folder = os.path.dirname(path)
        choices = [path] if os.path.exists(path) and not os.path.isfile(path) else [folder, path]
    else:
        key = "read"
        what = f"The sandbox keeps {shown(path, home)} from commands."
        choices = [place for place in policy.hidden if within(path, [place])]
    for place in choices:
        try:
            require_narrow(SandboxSettings.model_validate({key: [place]}), confinement.checkout, confinement.env)
        except (BadInput, ValueError):
            continue
        entry = json.dumps(shown(place, home), ensure_ascii=False)
        return f"{what} To allow it, the user can add `{key} = [{entry}]` {_ADVICE}."
    if key == "write":
        return f"{what} [sandbox] write cannot open that place. The user can name it in {WRITE_VARIABLE}."
    return f"{what} Only --no-sandbox opens it."
