"""Refs that are read from files are those that git lists."""

from callboard.workspace import ref_files


def test_packed_loose_and_symbolic_refs_are_read_as_git_lists_them(repo):
    repo.sh("git tag -am note v1; git branch moved; git branch a/b; git update-ref refs/pull/1 HEAD")
    repo.sh("git pack-refs --all")
    repo.git("branch", "-f", "moved", repo.commit({"new.txt": ""}))
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/heads/a/b")
    repo.write({f".git/refs/heads/{name}": repo.head() for name in ("main.lock", "main (copy)", ".hidden")})
    places = ("refs/heads", "refs/tags", "refs/remotes")
    listed = repo.git("for-each-ref", "--format=%(refname) %(objectname)", *places).splitlines()
    assert len(listed) == 5
    assert ref_files.read(repo.root / ".git", *places) == dict(map(str.split, listed)) | {"HEAD": repo.head()}
