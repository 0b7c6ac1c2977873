"""Whatever an agent did, under whatever settings, the check sees what a fresh clone of its commit holds."""

import os
import random

import pytest

ROUNDS = int(os.environ.get("CALLBOARD_TEST_CLONE_ROUNDS", "3"))
REVEALING = (13, 15, 38)
"""Seeds whose edits few others make."""
SETTINGS = {
    "core.fileMode": ("false",),
    "core.ignoreCase": ("true",),
    "core.autocrlf": ("true", "input"),
    "core.eol": ("crlf",),
    "core.symlinks": ("false",),
    "core.ignoreStat": ("true",),
    "core.trustctime": ("false",),
    "core.sparseCheckout": ("true",),
    "core.untrackedCache": ("true",),
    "core.splitIndex": ("true",),
}
USERS_OWN = ("core.autocrlf", "core.eol")
"""These may also be set for all of the user's repositories, and so for the clone."""
PATHS = ("a.txt", "A.txt", "src/b.sh", "src/B.sh", "src/deep/c.txt", "src", "x.local", "lib/l.txt", "lib/new", "é [1]")
EDITS = (
    "printf 'one\\ntwo {n}\\n' > {p}",
    "printf 'one\\r\\ntwo {n}\\r\\n' > {p}",
    "chmod +x {p}",
    "chmod 600 {p}",
    "rm -rf {p}",
    "mv {p} {q}",
    "rm -rf {p}; mkdir -p {p}/empty",
    "rm -rf {p}; mkdir -p {p}; echo {n} > {p}/inner",
    "rm -rf {p}; ln -s {q} {p}",
    'rm -rf {p}; ln -s "$PWD"/{q} {p}',
    "seq 2000 > {p}",
    "git add -f {p}",
    "git update-index --assume-unchanged {p}; echo {n} >> {p}",
    "git add -A; git commit -qm mine",
    "git stash -u",
    "git config core.autocrlf true; rm {p}; git checkout {p}",
    "git -C lib commit -qam mine",
    "echo {p} >> .gitignore",
    "echo '*.txt text eol=crlf' > .gitattributes",
    "echo '* text=auto' > src/.gitattributes",
    "echo {n} > built/stale",
    "echo {n} >> node_modules/dep",
)
SETUP = "mkdir -p built node_modules; echo 1 > node_modules/dep; if [ -d src ]; then cp -RP src built; fi"
DESCRIBE = (
    "find . -name .git -prune -o -type l -printf '%p -> %l\\n' -o -type d -print"
    " -o -printf '%p %m ' -exec sh -c 'cksum < \"$1\"' - {} ';' | LC_ALL=C sort"
)


@pytest.mark.parametrize("seed", sorted({*range(ROUNDS), *REVEALING}))
def test_the_check_sees_exactly_what_a_fresh_clone_holds(repo, make_repo, seed):
    chance = random.Random(seed)
    library = make_repo("library")
    library.commit({"l.txt": "lib\n"})
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("submodule", "add", "-q", str(library.root), "lib")
    commit = repo.commit({"a.txt": "a\nb\n", "src/b.sh": "b\n", "src/deep/c.txt": "c\n"})
    for key in chance.sample(sorted(SETTINGS), 4):
        scope = chance.choice(["--local", "--global"]) if key in USERS_OWN else "--local"
        repo.git("config", scope, key, chance.choice(SETTINGS[key]))
    tooling = repo.tooling(setup=SETUP, check=DESCRIBE, most_file_bytes=2000)

    for turn in range(3):
        edits = [
            chance.choice(EDITS).format(
                n=chance.randrange(9), p=repr(chance.choice(PATHS)), q=repr(chance.choice(PATHS))
            )
            for _ in range(6)
        ]
        commit = repo.change("\n".join([*edits, "true"]), commit, tooling).commit
        worktree = repo.pool.claim("r1/dev", "dev", commit, repo.env)
        worktree.begin("check", commit, repo.env, writes=False)
        assert worktree.ready_for_check(tooling).passed
        clone = repo.folder / f"clone-{turn}"
        repo.git("branch", "-f", "landed", commit)
        repo.git("clone", "-q", "--recurse-submodules", "-b", "landed", ".", str(clone))
        repo.sh(SETUP, clone)
        assert repo.sh(DESCRIBE, worktree.path) == repo.sh(DESCRIBE, clone), edits
