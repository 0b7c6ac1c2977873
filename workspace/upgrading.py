"""Makes a worktree of release 0.1, which was one of git's own, a worktree with a scratch repository."""

from collections.abc import Mapping

from . import submodules
from .disk import is_folder
from .folder import WorktreeFolder
from .git import Git


def take_over(folder: WorktreeFolder, branch: str | None, env: Mapping[str, str]) -> None:
    """It stays where it is, with its files as they are."""
    contents = folder.contents
    files = folder.files(env)
    fallback = Git(folder.layout.repo, env).stand_in()
    names = (f"worktrees/{folder.path.name}/HEAD", f"refs/heads/{branch}", contents.start or fallback, fallback)
    head, tip, *others = files.git.resolve(*(f"{name}^{{commit}}" for name in names))
    # The agent's own commits may hold what must not land, so a job in progress is measured from its start.
    contents.commit = next(filter(None, [*others[: contents.unsaved], head, *others]))
    files.git("read-tree", contents.commit)
    if branch and tip:
        contents.branch = branch
        contents.branch_tip = tip
    declared = submodules.declared(files.git, files.origin, "--blob", f"{contents.commit}:.gitmodules")
    submodules.trust(folder.layout.mirrors, submodules.users_addresses(folder.layout.repo, env))
    for path, pointer in submodules.pointers(files.git, contents.commit, list(declared)).items():
        if is_folder(folder.path / path):
            url = declared[path].url
            folder.mirror(url, env).provide(pointer, files.origin.common_dir / "modules" / declared[path].name)
            folder.submodule(path, url, env).git("read-tree", pointer)
            contents.submodules[path] = [url, pointer]
    folder.renew_scratch(branch, env)
    if head and head != contents.commit:
        files.build_scratch(head, branch, folder.refs(env))
    folder.unregister(env)
    contents.git_dir = ""
    folder.store()
