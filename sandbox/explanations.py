"""Finds the sentences of `blocked.explain` again, for those who show only a part of a command's output."""

import re


def explanations_in(output: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"^The sandbox (?:blocked|keeps) .*", output, re.M)))
