"""Reviewing, merging and reverting in real Chromium, with scripted agents. Each acts on what it has shown."""

import sys

from playwright.sync_api import expect

from support.console import button, confirm, dialog, need, open_tab, outcome, panel
from support.project import task, until

ORDERS = 'def total(lines):\n    return "none"\n'


def open_run(page, request):
    open_tab(page, "History")
    button(page, request).click()
    expect(panel(page, "Run")).to_contain_text(request)


def test_revert_drops_the_commit_of_the_run_that_is_open(project, page):
    client = project.client()
    older = client.run("The older", plan=[task("old")], no_merge=True).wait().run
    newer = client.run("The newer", plan=[task("new")], no_merge=True).wait().run
    commit = client.status(older).tip
    open_run(page, "The older")
    open_tab(page, "Agents")
    button(panel(page, "In this run"), "Revert").click()
    expect(dialog(page).locator(".file .name")).to_have_text(["old.txt"])
    confirm(page, f"Revert {commit[:8]}")
    until(lambda: client.status(older).outcome == "answered")
    assert "new.txt" in client.project.diff(newer)


def test_a_card_shows_all_that_its_merge_lands_and_why_it_cannot(project, page):
    project.configure("[agents.backend-dev]\nauto_merge = false")
    client = project.client()
    client.hire("ada", "frontend-dev")
    open_tab(page, "Agents")
    page.get_by_label("Name", exact=True).fill("patch")
    button(page, "Hire").click()
    card = page.get_by_role("article", name="patch")
    expect(card.get_by_role("switch")).not_to_be_checked()
    expect(page.get_by_role("article", name="ada").get_by_role("switch")).to_be_checked()
    expect(card).to_contain_text("It holds no work.")
    expect(card.get_by_role("button")).to_have_text(["Give a task", "Fire"])

    run = client.run("Both", plan=[task("api", "patch"), task("page", "ada")]).wait().run
    expect(card).to_contain_text("Holds 2 commits")
    button(card, "Merge").click()
    expect(dialog(page).locator(".commit")).to_have_count(2)
    client.say("And more", run=run, to="ada").wait()
    confirm(page, "Merge 2 commits")
    expect(page.locator(".notice.bad")).to_contain_text("has changed since you looked")
    assert "api.txt" not in project.landed()

    project.write({"api.txt": "the user's own"})
    button(card, "Merge").click()
    confirm(page, "Merge 3 commits")
    expect(card.locator(".why")).to_contain_text("api.txt")
    expect(need(page, "This run")).to_contain_text("api.txt")
    (project.repo / "api.txt").unlink()
    button(page, "Resume").click()
    button(card, "Undo").click()
    assert {"api.txt", "page.txt"} <= project.landed()
    confirm(page, "Undo 3 commits")
    until(lambda: "api.txt" not in project.landed())

    button(panel(page, "In this run").get_by_role("row", name="[patch]"), "Log").click()
    expect(dialog(page)).to_contain_text("Write api.txt")
    page.keyboard.press("Escape")
    card.get_by_role("switch").click()
    expect(card.get_by_role("switch")).to_be_checked()
    button(card, "Fire").click()
    confirm(page, "Fire")
    expect(card).to_have_count(0)


def test_a_commit_is_shown_with_its_evidence_and_a_comment_reaches_its_author(project, page):
    project.configure('setup = ""', check=f"{sys.executable} -m pytest -q -p no:cacheprovider")
    project.commit({"test_old.py": "def test_red():\n    assert 0\n", "test_gone.py": "def test_gone():\n    pass\n"})
    files = {"orders.py": ORDERS, "test_new.py": "def test_total():\n    import orders\n"}
    moves = "mv notes.txt memo.txt; rm test_gone.py; printf 'a\\0b' > logo.png"
    project.script(
        {
            "work:api": {"write": files, "sh": moves, "say": "SUMMARY: Adds totals\nNOTE: The tax is a guess"},
            "work~Return zero": {"write": {"orders.py": ORDERS.replace('"none"', "0")}},
        }
    )
    project.run_plan([task("api"), task("page", "frontend-dev")], "--no-merge").exits(0)
    button(page, "Merge").click()
    commit = dialog(page).locator(".commit", has_text="logo.png")
    expect(commit.get_by_role("button", name="notes.txt → memo.txt")).to_contain_text("renamed")
    expect(commit.get_by_role("button", name="logo.png")).to_contain_text("binary")
    source = commit.locator(".file", has=page.get_by_role("button", name="orders.py"))
    expect(source.locator(".is-keyword")).to_have_text(["def", "return"])
    for name, text in {
        "tests added": "test_total",
        "no longer run": "test_gone",
        "excused": "test_red",
        "review": "pass",
        "notes": "The tax is a guess",
    }.items():
        expect(commit.get_by_label("Evidence").locator(f'dt:text-is("{name}") + dd')).to_contain_text(text)

    button(source, "Comment on line 2").click()
    page.keyboard.type("Return zero")
    button(source, "Send to backend-dev").click()
    expect(source).to_contain_text("Sent to backend-dev: Return zero")
    (turn,) = until(lambda: [turn for turn in project.turns("work") if "Return zero" in turn["prompt"]])
    assert turn["agent"] == "backend-dev" and "line 2 of orders.py" in turn["prompt"]
    page.keyboard.press("Escape")
    expect(panel(page, "Changes").get_by_role("listitem")).to_have_count(3)


def test_a_protected_change_is_shown_and_lands_once_approved(project, page):
    project.script({"work": {"sh": "echo '# a note' >> callboard.toml"}})
    project.run_plan([task("api")]).exits(3)
    button(need(page, "protected_change"), "Review").click()
    expect(dialog(page).locator(".row.added code")).to_have_text(["api", "# a note"])
    confirm(page, "Approve")
    expect(outcome(page)).to_have_text("landed")
    assert "# a note" in project.text("callboard.toml")


def test_a_check_that_was_red_before_shows_both_outputs_and_can_be_accepted(project, page):
    project.configure(check="ls *.txt; exit 1")
    project.run_plan([task("api")])
    card = need(page, "accept")
    card.get_by_text("The check's output").click()
    expect(card.locator("figure pre")).to_contain_text(["notes.txt", "api.txt"])
    button(card, "Approve").click()
    expect(outcome(page)).to_have_text("landed")
