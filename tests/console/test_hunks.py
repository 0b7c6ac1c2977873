"""A file's diff reaches the reviewer whole, whatever the file holds."""

from callboard.console import hunks
from callboard.workspace import patches
from callboard.workspace.git import Git


def lines_of(project, name):
    git = Git(project.repo, project.env, "quiet")
    paths = [file.path for file in patches.describe(git, project.head()).files]
    shown = hunks.highlighted(*patches.patch(git, project.head(), paths.index(name)))
    texts = ((line, "".join(text for _, text in line.pieces)) for line in shown["lines"] if line.sign in " +-")
    return [(line.sign, line.old, line.new, text) for line, text in texts], shown["more"]


def test_lines_keep_their_numbers_and_hidden_characters_show(project):
    project.commit({"notes.txt": "one\n\nthree\n", "*.py": "a = 1  # \u202eb\r\n@@ x", "other.py": "c\n"})
    assert lines_of(project, "notes.txt")[0] == [
        (" ", 1, 1, "one"),
        ("-", 2, None, "two"),
        ("+", None, 2, ""),
        (" ", 3, 3, "three"),
    ]
    assert lines_of(project, "*.py")[0] == [("+", None, 1, "a = 1  # <U+202E>b"), ("+", None, 2, "@@ x")]


def test_a_file_that_becomes_a_link_shows_both_and_a_long_one_says_what_is_left_out(project):
    (project.repo / "notes.txt").unlink()
    (project.repo / "notes.txt").symlink_to("long.txt")
    project.commit({"long.txt": "line\n" * (hunks.MOST_LINES + 9)})
    assert [text for *_, text in lines_of(project, "notes.txt")[0]] == ["one", "two", "three", "long.txt"]
    shown, more = lines_of(project, "long.txt")
    assert len(shown) + more == hunks.MOST_LINES + 9 and more
