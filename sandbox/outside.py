"""Tells which shell commands act on the outside world: they push, publish, deploy or use a container engine.

It reads what a command says, so a script can hide such an act. The script then runs without the user's credentials.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

PROGRAMS = (
    *("docker", "docker-compose", "podman", "podman-compose", "nerdctl", "buildah", "kind", "minikube", "skaffold"),
    *("kubectl", "oc", "ssh", "scp", "sftp", "gh", "glab", "hub", "tea", "aws", "gcloud", "gsutil", "az", "doctl"),
    *("fly", "flyctl", "heroku", "railway", "ansible", "ansible-playbook", "semantic-release", "release-it"),
)
"""Whatever these are asked to do, but for their version and their help."""
_ACTIONS = {
    r"git": r"push|send-email|lfs push|subtree push",
    r"npm|pnpm|yarn|bun|lerna|changeset|jsr|deno|vsce": r"(npm |run )?(un)?publish|(run )?deploy\S*|deprecate|dist-tag",
    r"cargo|uv|poetry|pdm|hatch|flit|maturin|mix|dart|flutter": r"(pub |hex\.)?publish|yank",
    r"twine": r"upload",
    r"gem|dotnet|nuget": r"(nuget )?push|yank",
    r"mvnw?|gradlew?|make|just|task|rake": r"(\S+ )*(\S*:)?(deploy|publish(?!ToMavenLocal)|perform)([A-Z:_-]\S*)?",
    r"helm": r"install|upgrade|uninstall|rollback|push",
    r"terraform|tofu|terragrunt": r"plan|apply|destroy|import|refresh|state",
    r"pulumi": r"up|destroy|preview|refresh",
    r"vercel|netlify|wrangler|firebase|cdk|sam|serverless|sls|kamal|cap": r"(\S+ )?(deploy|publish|destroy)",
    r"rsync": r"(\S+ )*[\w.@-]+:\S*",
}
"""For each program, how its arguments begin once the options are left out."""
_STARTERS = {
    *("sudo", "env", "time", "timeout", "nice", "nohup", "command", "exec", "xargs", "npx", "bunx", "uvx", "!", "{"),
    *("if", "then", "else", "elif", "while", "until", "do"),
}
_TWO_WORD_STARTERS = re.compile(r"(uv|poetry|pdm|pipx) run|(npm|pnpm|yarn|bundle) (exec|dlx)|python[\d.]* -m")
_OPTIONS_WITH_A_VALUE = {"-C", "-c", "--git-dir", "--prefix", "--filter", "-F", "--cwd", "-w", "--workspace", "--dir"}
_HERE_DOCUMENT = re.compile(r"""(<<-?[ \t]*['"\\]?(\w+)['"]?[^\n]*)\n(?:[^\n]*\n)*?[ \t]*\2(?=\n|$)""")
_HANDED_TO_A_SHELL = re.compile(r"(?:eval|(?:[^\0]*/)?(?:ba|z|da)?sh(?:\0-\w+)*?\0-\w*c)\0(.*)", re.S)
_OPERATORS = "();&|\n`"
_MOST_NESTED = 4


def acts_outside(command: str) -> bool:
    return any(_acts_outside(words) for words in simple_commands(command))


def simple_commands(command: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each simple command, from its program on, with those that it hands to a shell."""
    for words in _split(command):
        if not (words := _from_program(words)):
            continue
        yield words
        if depth < _MOST_NESTED and (handed := _HANDED_TO_A_SHELL.match("\0".join(words))):
            yield from simple_commands(handed[1].replace("\0", " "), depth + 1)


def _split(command: str) -> list[list[str]]:
    lexer = shlex.shlex(_HERE_DOCUMENT.sub(r"\1", command).replace("\\\n", " "), None, True, _OPERATORS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    commands: list[list[str]] = [[]]
    try:
        for token in lexer:
            if token and not token.strip(_OPERATORS):
                commands.append([])
            else:
                commands[-1].append(token)
    except ValueError:  # an open quote, as in a comment
        return [part.split() for part in re.split(f"[{_OPERATORS}]", command)]
    return commands


def _from_program(words: list[str]) -> list[str]:
    if words[:2] == ["command", "-v"]:
        return words
    at = 0
    while at < len(words):
        if _TWO_WORD_STARTERS.fullmatch(" ".join(words[at : at + 2])):
            at += 2
        elif words[at].rpartition("/")[2] in _STARTERS or re.match(r"\w+=|-|\d+[smh]?$", words[at]):
            at += 1
        else:
            break
    return words[at:]


def _acts_outside(words: list[str]) -> bool:
    program = words[0].rpartition("/")[2].partition("@")[0]
    if words[1:] in (["--version"], ["-v"], ["-V"]) or words[-1] == "--help":
        return False
    if program in PROGRAMS:
        return True
    pairs = pairwise(words)
    plain = " ".join(word for before, word in pairs if word[:1] != "-" and before not in _OPTIONS_WITH_A_VALUE)
    if program == "vercel" and not plain:
        return True
    actions = (action for programs, action in _ACTIONS.items() if re.fullmatch(programs, program))
    return any(re.match(f"({action})( |$)", plain) for action in actions)
