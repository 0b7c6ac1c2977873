"""A pruned run leaves no text behind."""

from support.project import plans, task, until

WORD = "marmalade"


def holders(project):
    files = (path for path in project.places.home.rglob("*") if path.is_file() and not path.is_symlink())
    return [path.name for path in files if WORD.encode() in path.read_bytes()]


def test_no_action_backlog_item_memory_or_free_page_keeps_a_pruned_runs_words(project):
    project.script({"plan": [plans(task("a"), text=f"Use {WORD}."), plans(task("b"), text=f"Use {WORD}.")]})
    project.call("run", f"Make {WORD}", "--yes").exits(0)
    project.call("backlog", "add", f"Make more {WORD}").exits(0)
    project.call("backlog", "run", "--yes").exits(0)
    assert WORD in project.call("approvals", "--all", "--json").out
    assert "Forgot 2 runs" in project.call("history", "--prune", 0).exits(0).out
    assert not project.call("approvals", "--all", "--json").rows
    until(lambda: not project.hub())
    assert holders(project) == []
