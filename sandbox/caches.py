"""Points package managers at a cache of the project's own. The user's caches hold code that later runs outside."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

FOLDERS = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "xdg/pip",
    "UV_CACHE_DIR": "xdg/uv",
    "UV_PYTHON_INSTALL_DIR": "uv-python",
    "UV_TOOL_DIR": "uv-tools",
    "POETRY_CACHE_DIR": "xdg/pypoetry",
    "PDM_CACHE_DIR": "xdg/pdm",
    "PDM_LOG_DIR": "pdm-logs",
    "WORKON_HOME": "pipenv",
    "PRE_COMMIT_HOME": "xdg/pre-commit",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",
    "COREPACK_HOME": "corepack",
    "YARN_CACHE_FOLDER": "xdg/yarn",
    "YARN_GLOBAL_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "xdg/deno",
    "PUPPETEER_CACHE_DIR": "xdg/puppeteer",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": "xdg/go-build",
    "MAVEN_USER_HOME": "maven",
    "GRADLE_USER_HOME": "gradle",
    "COMPOSER_CACHE_DIR": "xdg/composer",
    "BUNDLE_USER_CACHE": "bundler",
    "GEM_HOME": "gems",
    "GEM_SPEC_CACHE": "gem-specs",
    "NUGET_PACKAGES": "nuget",
    "NUGET_HTTP_CACHE_PATH": "nuget-http",
    "DOTNET_CLI_HOME": "dotnet",
    "PUB_CACHE": "pub",
    "CCACHE_DIR": "xdg/ccache",
}
"""Each variable, with its folder in the cache."""
ONLY_IF_SET = ("YARN_CACHE_FOLDER",)
"""Yarn 2 and later would take this over a cache that the repository keeps in git."""
OUTPUT_FOLDERS = ("CARGO_TARGET_DIR", "PYTHONPYCACHEPREFIX", "GOBIN", "NPM_CONFIG_CACHE")
"""The user may have pointed these outside the worktree."""
USUAL = {
    "XDG_CACHE_HOME": ".cache",
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "COREPACK_HOME": ".cache/node/corepack",
}
SETTINGS = {
    "CARGO_HOME": ("config.toml", "config", "credentials.toml"),
    "GRADLE_USER_HOME": ("gradle.properties", "init.gradle", "init.gradle.kts", "init.d"),
}
"""These folders hold the user's registry settings too, which are linked into the new ones."""
GRADLE_DOWNLOADS = ("caches", "wrapper", "jdks")
DOWNLOADS = {
    "XDG_CACHE_HOME": ("ms-playwright/[!.]*", "Cypress/*", "puppeteer/*/*", "huggingface/hub/*--*"),
    "UV_PYTHON_INSTALL_DIR": ("[!.]*",),
    "COREPACK_HOME": ("v1/*/*",),
}
"""Large downloads that the user has already. They are linked, so that they can be read and not changed."""
_DEEPEST_REPOSITORY = 24


def variables(cache: Path, env: Mapping[str, str], home: str) -> dict[str, str]:
    """`env`, with every cache moved into `cache`."""
    moved = {name: str(cache / folder) for name, folder in FOLDERS.items() if name in env or name not in ONLY_IF_SET}
    # Maven reads, and never writes, the repository in the tail.
    places = {"local": f"{cache}/maven/repository", "local.tail": f"{home}/.m2/repository"}
    moved |= _for_maven(env, "maven.repo", places)
    if own_gems := env.get("GEM_HOME"):
        moved["GEM_PATH"] = os.pathsep.join([own_gems, env.get("GEM_PATH", "")])
    return {name: value for name, value in env.items() if name not in OUTPUT_FOLDERS} | moved


def own_installs(worktree: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Keeps what `mvn install` builds in the worktree, and out of the cache. Maven before 3.9 ignores these."""
    # It puts the prefix after the repository's path, whichever that is.
    prefix = f"{'../' * _DEEPEST_REPOSITORY}{worktree.relative_to('/')}/.m2-installed"
    split = {"split": "true", "localPrefix": prefix, "remotePrefix": ""}
    return _for_maven(env, "aether.enhancedLocalRepository", split)


def _for_maven(env: Mapping[str, str], group: str, properties: Mapping[str, str]) -> dict[str, str]:
    """The variables of `env` that change when it gives Maven these properties."""
    result: dict[str, str] = {}
    for key, value in properties.items():
        # Only the Java runtime's own variable can hold a space, and every Java program announces that one.
        name = "JAVA_TOOL_OPTIONS" if " " in value else "MAVEN_OPTS"
        result[name] = with_java_option({**env, **result}.get(name, ""), f"-D{group}.{key}={value}")
    return result


def with_java_option(options: str, option: str) -> str:
    quoted = f'"{option}"' if " " in option else option
    return f"{options} {quoted}".strip()


def prepare(cache: Path, env: Mapping[str, str], home: str) -> None:
    """Makes the cache, once. After that commands can change it, so nothing outside the sandbox writes there again."""
    if cache.exists():
        return
    links: dict[str, Path] = {}
    for variable, usual in USUAL.items():
        source = Path(env.get(variable) or Path(home, usual))
        downloads = [path for pattern in DOWNLOADS.get(variable, ()) for path in source.glob(pattern)]
        for path in (*(source / name for name in SETTINGS.get(variable, ())), *downloads):
            links[f"{FOLDERS[variable]}/{path.relative_to(source)}"] = path
    make_once(cache, cache.parent, {f"gradle/{name}/.keep": "" for name in GRADLE_DOWNLOADS}, links)


def make_once(folder: Path, drafts: Path, files: Mapping[str, str], links: Mapping[str, Path]) -> None:
    """Puts it together in `drafts`, where no command can write. A link gives way to a file and to its folders."""
    if os.path.lexists(folder):
        return
    drafts.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=drafts))
    for name in (*files, *links):
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (draft / name).write_text(text, "utf-8", "surrogateescape")
    for name, target in links.items():
        with suppress(FileExistsError):
            (draft / name).symlink_to(target)
    with suppress(OSError):  # another worktree was first
        draft.rename(folder)
    shutil.rmtree(draft, ignore_errors=True)
