"""Picks the forge for a repository's remote, or refuses the remote. It asks no server."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ..config import load_settings
from ..config.forge import GITEA_TOKENS
from ..errors import BadInput
from ..places import Places
from ..workspace.git import Git
from .api import Api, Patience, Transport
from .command_line import CommandLine
from .gitea import Gitea
from .github import GitHub, PathRemote
from .gitlab import GitLab
from .protocol import Forge
from .remotes import Location, Remotes, forge_kind, hostname, locate, read_remotes

_BRIEF = Patience()


class Hosting(NamedTuple):
    forge: Forge
    remotes: Remotes

    def issue_number(self, reference: str) -> int:
        """Reads `12`, `#12` or an issue's address, which must be in this repository."""
        found = re.fullmatch(
            r"(?:#|(https?://.+?)(?:/-)?/(?:issues|work_items)/)?(\d{1,9})/?([?#].*)?", reference.strip()
        )
        if not found:
            raise BadInput(f'"{reference}" is no issue. Give its number, or its address.')
        ours = self.remotes.base.location
        if found[1] and (named := locate(found[1])) and not (ours and _same_repository(named, ours)):
            raise BadInput(f"{reference} is not an issue of the repository at the remote {self.remotes.base.name}.")
        return int(found[2])


def _same_repository(named: Location, ours: Location) -> bool:
    same_host = "ssh" in ours.scheme or hostname(named.host) == hostname(ours.host)
    return same_host and "/" in named.path and named.is_also(ours)


def find_hosting(places: Places, env: Mapping[str, str], branch: str = "", patience: Patience = _BRIEF) -> Hosting:
    """`branch` is the one that pull requests are to go into; by default, the one that is checked out."""
    git = Git(places.root, env, "quiet")
    remotes = read_remotes(git, branch or git.attempt("symbolic-ref", "--short", "-q", "HEAD").out.strip())
    places.make()
    records = places.folder / "processes"
    location = remotes.base.location
    if location is None:
        return Hosting(PathRemote(CommandLine("gh", "GitHub", env, places.root, records)), remotes)
    # Outside the repository, neither program looks at the remotes again and comes to another host.
    outside = places.folder
    match forge_kind(location, load_settings(places.root, env).forge, env):
        case "github":
            gh = CommandLine("gh", location.host, {**env, "GH_HOST": location.host}, outside, records)
            return Hosting(GitHub(gh, Api(gh, patience), location, remotes.fork), remotes)
        case "gitlab":
            away = {**env, "GITLAB_HOST": location.site, "GIT_CEILING_DIRECTORIES": os.fspath(outside.parent)}
            glab = CommandLine("glab", location.host, away, outside, records)
            return Hosting(GitLab(Api(glab, patience), location, remotes.fork), remotes)
        case "gitea" | "forgejo":
            return Hosting(Gitea(Api(_gitea_transport(location, env), patience), location, remotes.fork), remotes)
        case None:
            raise BadInput(
                f"The remote {remotes.base.name} is at {location.host}, which is not known as GitHub, GitLab, Gitea "
                'or Forgejo. If it is one of them, say which in callboard.toml, as in forge = "gitea".',
                "Otherwise use --no-merge, and push the run's branch yourself.",
            )


def _gitea_transport(location: Location, env: Mapping[str, str]) -> Transport:
    """The token goes only to the remote's own host, or to one that the user's environment names."""
    from .web import Http  # slow to import, and every hub loads this module

    prefix = location.path.removesuffix(location.slug)
    site = env.get("GITEA_URL") if "ssh" in location.scheme else None
    site = site or f"{location.site}/{prefix}"
    if not re.match(r"https?://.", site):
        raise BadInput("GITEA_URL is no web address. Give one such as https://git.example.org.")
    login = f"Put an access token of {location.host} in GITEA_TOKEN."
    token = next((env[name].strip() for name in GITEA_TOKENS if env.get(name)), None)
    if token is None or not re.fullmatch(r"[!-~]+", token):
        raise BadInput(f"This needs a login. {login}")
    return Http(f"{site.rstrip('/')}/api/v1", token, login)
