"""What follows when work comes back, and what a second try pays for."""

import shlex

from support.project import CALLBOARD, FAIL, PASS, assigns, task

EDIT = {"sh": "date +%N >> a.txt"}


def test_resume_after_a_missing_verdict_pays_for_the_review_alone(project):
    project.configure("[limits]\nmax_retries = 0")
    project.script({"review": [{"say": "I could not open it."}, PASS]})
    client = project.client()
    assert client.run(plan=[task("a")]).wait().outcome == "failed"
    assert client.resume().wait().outcome == "landed"
    assert project.steps("a") == ["work", "review", "decide", "review"]


def test_a_fix_whose_turns_failed_still_hears_the_review(project):
    project.configure("[limits]\nmax_retries = 0")
    project.script({"review": [FAIL, PASS], "fix": [{"exit": 1}, EDIT]})
    client = project.client()
    client.run(plan=[task("a")]).wait()
    assert client.resume().wait().outcome == "landed"
    assert all("Errors are swallowed" in turn["prompt"] for turn in project.turns("fix") + project.turns("decide"))


def test_only_max_review_rounds_bounds_the_reviews(project):
    project.configure("[limits]\nmax_retries = 0\nmax_direct_fixes = 0")
    project.script({"review": [FAIL, FAIL, PASS], "fix": EDIT, "decide": assigns(task("a"))})
    assert project.client().run(plan=[task("a")]).wait().outcome == "landed"
    assert project.steps().count("decide") == 2


def test_a_denied_protected_change_is_not_reviewed_or_proposed_again(project):
    project.script({"work": {"sh": "echo '# mine' >> callboard.toml"}})
    client = project.client()
    client.run(plan=[task("a")]).wait()
    client.deny(client.approvals()[0].id)
    assert client.resume().wait().outcome == "failed" and client.status().tasks[0].origin == "policy"
    assert project.steps() == ["work", "review", "fix", "fix", "decide"] and not client.approvals()


def test_a_solo_task_is_told_why_a_check_that_failed_on_the_base_still_fails(project):
    project.configure(check="cat mended.txt")
    project.script({"fix": {"write": {"mended.txt": "yes\n"}}})
    assert project.client().run("Mend the check", agent="devops").wait().outcome == "landed"
    assert project.steps() == ["work", "fix", "review"] and "No such file" in project.turns("fix")[0]["prompt"]


def test_a_task_that_goes_on_may_need_a_new_one_with_the_same_files(project):
    project.configure("[limits]\nmax_retries = 0")
    again = assigns(task("first", files=["api/**"]), task("a", needs=["first"]))
    project.script({"work:a": [{"exit": 1}, {}], "decide": again})
    assert project.client().run(plan=[task("a", files=["api/**"])]).wait().outcome == "landed"


def test_an_agent_cannot_start_a_run_of_its_own(project):
    refusal = project.stage / "refusal"
    inner = shlex.join(["env", "-u", "CALLBOARD_AGENT", CALLBOARD, "run", "--detach", "--agent", "devops", "More"])
    project.script({"work:a": {"sh": f"cd {project.repo} && ! {inner} 2> {refusal}"}})
    client = project.client()
    assert client.run(plan=[task("a")]).wait().outcome == "landed"
    assert "An agent cannot" in refusal.read_text() and len(client.history()) == 1


def test_a_task_that_goes_on_gets_the_new_work_that_it_needs_under_its_own(project):
    project.configure("[limits]\nmax_retries = 0", check="test ! -e a.txt -o -e first.txt")
    project.script({"decide": assigns(task("first"), task("a", needs=["first"]))})
    assert project.client().run(plan=[task("a")]).wait().outcome == "landed"
    assert {"a.txt", "first.txt"} <= set(project.turns("fix", "a")[0]["files"])


def test_a_task_that_goes_on_resolves_its_conflict_with_what_it_needs(project):
    project.configure("[limits]\nmax_direct_fixes = 0")
    script = {"review:a": [FAIL, PASS], "work:first": {"write": {"a.txt": "first\n"}}}
    both = {"sh": "grep -q '^<<<<<<<' a.txt && printf 'first\\na\\n' > a.txt"}
    project.script({**script, "resolve": both, "decide": assigns(task("first"), task("a", needs=["first"]))})
    assert project.client().run(plan=[task("a")]).wait().outcome == "landed"
    assert project.text("a.txt") == "first\na\n" and "Errors are swallowed" in project.turns("resolve")[0]["prompt"]


def test_a_failed_task_is_tried_again_on_top_of_the_users_mend(project):
    project.configure("[limits]\nmax_retries = 0", check="test ! -e a.txt -o -e mend.txt")
    client = project.client()
    assert client.run(plan=[task("a")]).wait().outcome == "failed"
    project.commit({"mend.txt": "mine\n"})
    assert client.resume().wait().outcome == "landed" and project.steps("a") == ["work", "decide", "fix", "review"]
