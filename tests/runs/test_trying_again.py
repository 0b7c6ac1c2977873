"""What failed is tried again on the work that has passed, and on the user's new commits."""

import pytest

from support.project import task, until


@pytest.mark.parametrize("mend", ["b.txt", "mend.txt"])
def test_a_failed_task_is_tried_again_on_what_has_passed_or_been_committed_since(project, mend):
    project.configure("[limits]\nmax_retries = 0", check=f"test ! -e a.txt -o -e b.txt -a -e {mend}")
    project.script({"work:b": {"wait": "go"}})
    command = project.start_plan([task("a"), task("b")])
    until(lambda: project.turns("decide"))
    project.cue()
    command.wait().exits(1)
    if mend == "mend.txt":
        project.commit({mend: ""})
    project.call("resume").exits(0)
    assert {"a.txt", "b.txt"} <= project.landed()


def test_words_reach_their_authors_failed_task_after_the_user_has_committed(project):
    project.configure("[limits]\nmax_retries = 0", check="test ! -e a.txt -o -e mend.txt")
    project.call("agents", "hire", "ada", "--role", "devops").exits(0)
    project.run_plan([task("a") | {"agent": "ada"}, task("b") | {"agent": "ada"}]).exits(1)
    project.commit({"mend.txt": ""})
    project.call("say", "--to", "ada", "Try again.").exits(0)
    assert {"a.txt", "b.txt"} <= project.landed()


def test_diff_shows_passed_work_that_is_being_replayed_onto_the_users_commits(project):
    hangs = f"test ! -e mend.txt || (touch {project.stage}/checking; sleep 600)"
    project.configure("[limits]\nmax_retries = 0", check=f"test ! -e a.txt && ({hangs})")
    project.run_plan([task("a"), task("b")]).exits(1)
    project.commit({"mend.txt": ""})
    command = project.start("resume")
    until((project.stage / "checking").exists)
    project.call("stop").exits(0)
    command.wait()
    assert "+++ b/b.txt" in project.call("diff").out


@pytest.mark.parametrize("order", ["resume", "merge"])
def test_a_failed_final_check_is_tried_again_on_the_users_new_commits(project, order):
    project.configure(check="test -e mend.txt")
    project.run_plan([task("a")]).exits(1)
    project.commit({"mend.txt": ""})
    project.call(order).exits(0)
    assert "a.txt" in project.landed()
