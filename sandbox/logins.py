"""The logins with which packages are installed. Only a set-up on a commit of the user's has them."""

import json
import re
from dataclasses import dataclass, replace

from ..config import SETTINGS_FILE
from . import registries, variables
from .blocked import MAX_SEARCHED, NO_LOGIN, shown
from .confinement import Confinement

_REFUSED = re.compile(
    r"\bE403\b|401 Unauthorized|403 Forbidden|Authorization error accessing|^User for \S+:|no token found"
    # A registry may pretend to a stranger that it has no such package, but a plain name is more likely misspelt.
    r"|\b404\b.*@[\w.-]+(?:/|%2f)|@[\w.-]+(?:/|%2f).*\b404\b|^Looking in indexes(?s:.*)from versions: none"
    r'|find package "@|Unable to find candidates',
    re.I | re.M,
)
_LACK = r"(?i:denied|not found|not set|unset|missing|failed to replace)"


@dataclass(frozen=True)
class Logins:
    files: list[str]
    variables: list[str]

    def explain(self, output: str) -> str | None:
        """What to tell the user, if a set-up that went without them seems to have failed for that reason."""
        # Some installers warn of an empty variable whatever else goes wrong.
        text = "\n".join(line for line in output[-MAX_SEARCHED:].splitlines() if not line.lstrip().startswith("WARN "))
        said = text.partition("\nThe sandbox ")[0]
        names = [*self.variables, *(file.removeprefix("~") for file in self.files)]
        names_one = any(re.search(rf"{re.escape(name)}.*{_LACK}|{_LACK}.*{re.escape(name)}", said) for name in names)
        if not (NO_LOGIN.search(said) or _REFUSED.search(said) or names_one):
            return None
        given = {"read": self.files, "env": self.variables}
        settings = (f"`{key} = {json.dumps(names, ensure_ascii=False)}`" for key, names in given.items() if names)
        return (
            "It seems to need a registry login, and had none because it may run an agent's code. To give your logins "
            f"to agents, add what is needed of {' and '.join(settings)} under [sandbox] in {SETTINGS_FILE}."
        )


def kept_for_set_up(confinement: Confinement) -> Logins | None:
    """What a set-up with logins has, and a command has not. None if the user has no such login."""
    command = replace(confinement, use="command")
    files = [shown(path, command.home) for path in command.installers_files()]
    named = (*command.settings.env, *command.asked_for)
    in_addresses = (
        name
        for name, value in command.env.items()
        if variables.ADDRESSES.fullmatch(name) and name not in named and registries.without_logins(value) != value
    )
    names = sorted({*command.installers_variables(), *in_addresses})
    return Logins(files, names) if files or names else None
