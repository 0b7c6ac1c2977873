"""Keeps the login in a remote's address out of the process list, which every user of the machine can read.

Git passes an address to its own helper programs as an argument. So it is told to use the address without the login,
and gets the login from a credential helper that reads it from the environment.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote

_LOGIN = re.compile(r"^(https?://)([^/]*)@([^/]*)")
_TOKEN = re.compile(r"[\w-]{20,}")
"""A token may stand in the place of the user's name. A mere name stays, since the user's own helper needs it."""
_HELPER = """!printf 'username=%s\\npassword=%s\\n' "$CALLBOARD_GIT_USER_{0}" "$CALLBOARD_GIT_PASSWORD_{0}" #"""


def without_login(url: str) -> str:
    return _LOGIN.sub(r"\1\3", url)


def without_secret(url: str) -> str:
    found = _LOGIN.match(url)
    return without_login(url) if found and (":" in found[2] or _TOKEN.fullmatch(found[2])) else url


def hiding_logins(addresses: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add to `env`. `addresses` maps what git will be given to what that stands for."""
    variables: dict[str, str] = {}
    for_hosts: list[tuple[str, str]] = []
    for_addresses: list[tuple[str, str]] = []
    for number, (given, url) in enumerate(addresses.items()):
        plain = without_secret(url)
        if plain == url or not (found := _LOGIN.match(url)):
            continue
        user, _, password = found[2].partition(":")
        variables[f"CALLBOARD_GIT_USER_{number}"] = unquote(user)
        variables[f"CALLBOARD_GIT_PASSWORD_{number}"] = unquote(password)
        # The empty value sets the user's own helpers aside. Git LFS asks by host, and git itself by address.
        helpers = ("", _HELPER.format(number))
        for_hosts += [(f"credential.{found[1]}{found[3]}.helper", helper) for helper in helpers]
        for_addresses += [(f"credential.{plain}.helper", helper) for helper in helpers]
        for_addresses += [(f"url.{plain}.{rule}", given) for rule in ("insteadOf", "pushInsteadOf")]
    for number, (key, value) in enumerate([*for_hosts, *for_addresses], int(env.get("GIT_CONFIG_COUNT") or 0)):
        variables[f"GIT_CONFIG_KEY_{number}"] = key
        variables[f"GIT_CONFIG_VALUE_{number}"] = value
        variables["GIT_CONFIG_COUNT"] = str(number + 1)
    return variables
