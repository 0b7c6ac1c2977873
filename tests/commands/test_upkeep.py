"""Named agents, landing by hand, previews, prompts, memory, init, doctor, clean and the demo."""

import json
import signal
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

from callboard.processes import free_port
from support.project import FAIL, PASS, alive, plans, task, until
from support.terminal import Terminal


def test_a_named_agents_held_work_is_seen_reverted_and_merged(project):
    project.call("agents", "hire", "Ada", "--role", "Backend Developer", "--no-auto-merge").exits(0)
    project.call("agents", "set", "ada", "--personality", "terse").exits(0)
    (ada,) = project.call("agents", "--json").rows
    assert (ada["name"], ada["role"], ada["personality"], ada["auto_merge"]) == ("ada", "backend-dev", "terse", False)
    project.script({"work": [{"write": {"one.txt": "1\r\n"}}, {"write": {"two.txt": "2\n"}}]})
    for request in ("First", "Second"):
        assert "Ready to land" in project.call("run", "--agent", "ada", request).exits(0).out
    assert all(name in project.call("diff", "ada").exits(0).out for name in ("one.txt", "two.txt"))
    project.call("revert", "ada").exits(0)
    assert "+1\r\n" in project.call("diff", "ada", "--json").rows[0]["diff"]
    project.call("merge", "ada").exits(0)
    assert "one.txt" in project.landed() and "two.txt" not in project.landed()
    assert project.call("diff", "ada").exits(0).out == "" and "one.txt" in project.call("diff", "--landed").out


def test_a_revert_succeeds_in_a_run_that_had_failed(project):
    project.script({"review:b": FAIL})
    project.run_plan([task("a", agent="devops"), task("b")]).exits(1)
    project.call("revert", "devops").exits(0)
    assert project.call("diff").exits(0).out == ""


def test_firing_removes_the_worktree_and_names_where_the_work_is(project):
    project.client().hire("ada", "devops", auto_merge=False)  # this client keeps the hub and the node up
    project.call("run", "--agent", "ada", "Add a file").exits(0)
    worktree = Path(project.turns("work")[0]["cwd"])
    (worktree / "draft.txt").write_text("unfinished\n")
    refs = project.call("agents", "fire", "ada", "--json").exits(0).rows[0]["saved"]
    kept = {name for ref in refs for name in project.git("ls-tree", "--name-only", ref).split()}
    assert {"draft.txt", "main.txt"} <= kept and not worktree.exists()
    project.call("agents", "hire", "ada", "--role", "devops").exits(0)
    project.call("run", "--agent", "ada", "Add a file again").exits(0)
    assert "draft.txt" not in project.turns("work")[1]["files"]


def test_clean_spares_a_live_run_and_saves_what_a_dead_one_left(project):
    project.script({"work": {"wait": "go"}})
    project.start_plan([task("a")])
    (turn,) = until(lambda: project.turns("work"))
    until(Path(turn["cwd"], "a.txt").exists)
    assert "in use" in project.call("clean").exits(0).out and Path(turn["cwd"], "a.txt").exists()
    project.kill_all()
    ref = next(word for word in project.call("clean").exits(0).out.split() if word.startswith("refs/"))
    assert project.git("show", f"{ref}:a.txt") == "a\n" and not Path(turn["cwd"]).exists()


def test_unlanded_work_is_previewed_from_a_private_copy_without_failed_work(project):
    pages = {"work:a": {"write": {"index.html": "<p>passed"}}, "work:b": {"write": {"b.html": "BROKEN"}}}
    project.script({**pages, "review:b": FAIL})
    project.run_plan([task("a"), task("b")]).exits(1)
    until(lambda: not project.hub())  # until then it tidies the worktrees
    pages_before = set(project.places.worktrees.rglob("index.html"))
    command = project.start("preview", "--json")
    url = json.loads(until(lambda: command.out.endswith("\n") and command.out))["url"]
    assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read() == b"<p>passed"
    (copy,) = set(project.places.worktrees.rglob("index.html")) - pages_before
    assert not copy.with_name("b.html").exists() and not (project.repo / "index.html").exists()
    command.process.send_signal(signal.SIGTERM)
    command.wait().exits(130)
    assert not copy.exists()


def test_an_agents_preview_command_runs_only_when_asked(project):
    project.script({"work": {"say": "PREVIEW_CMD: echo ran-$((6*7))"}})
    project.run_plan([task("a")]).exits(0)
    assert "ran-42" not in project.call("preview").exits(0).out
    assert "ran-42" in project.call("preview", "--yes").exits(0).out


def test_a_preview_server_runs_in_a_copy_that_is_set_up_and_ends_with_the_command(own_ports, project):
    port = free_port()
    server = f"echo $$ > pid; exec {sys.executable} -m http.server --bind $HOST $PORT"
    project.configure('setup = "echo built > built.txt"')
    project.script({"work": {"say": f"PREVIEW_CMD: {server}\nPREVIEW_PORT: {port}"}})
    project.run_plan([task("a")], "--no-merge").exits(0)
    assert "not run" in Terminal(project, "preview").shows("http.server").shows("Run it").type("\r").exits(0)
    terminal = Terminal(project, "preview", "--no-open").shows("Run it").type("y\r").shows("Serving until")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    work, built, pid = (opener.open(f"http://127.0.0.1:{port}/{name}").read() for name in ("a.txt", "built.txt", "pid"))
    assert (work, built) == (b"a\n", b"built\n")
    assert f"uses port {port}" in project.call("preview").exits(1).err
    terminal.type("\x03").exits(130)
    assert not alive(int(pid)) and not list((project.places.folder / "previews").glob("*/a.txt"))


def test_memory_is_shown_and_cleared(project):
    project.script({"review": [FAIL, PASS], "fix": {"sh": "echo more >> a.txt"}})
    project.run_plan([task("a")]).exits(0)
    until(lambda: "Errors are swallowed" in project.call("memory").exits(0).out)
    project.call("memory", "--clear").exits(0)
    assert "Nothing is remembered" in project.call("memory").out


def test_an_exported_prompt_overrides_and_is_never_overwritten(project):
    project.call("prompts", "--export", "worker-initial").exits(0)
    file = project.repo / ".callboard/prompts/worker-initial.j2"
    assert file.read_text() == project.call("prompts", "worker-initial").out
    file.write_text("Mine\n")
    assert [row["name"] for row in project.call("prompts", "--json").rows if row["overridden"]] == ["worker-initial"]
    assert "Kept your" in project.call("prompts", "--export").exits(0).out and file.read_text() == "Mine\n"


def test_route_gives_one_pick_a_line(project):
    picks = project.call("route", "-", "--json", stdin="\ufeffWrite a Dockerfile\r\n\r\nhmm\n").exits(0).rows
    assert [pick["sure"] for pick in picks] == [True, False] and "Dockerfile".lower() in picks[0]["why"].lower()


def test_doctor_names_each_problem_and_passes_a_ready_project(project):
    assert "Ready to run" in project.call("doctor").exits(0).out
    project.write({"callboard.toml": "chek = 1\n"})
    findings = project.call("doctor", "--json").exits(1).rows
    problems = {finding["name"]: finding["detail"] for finding in findings if not finding["ok"]}
    assert 'Did you mean "check"' in problems["settings"] and "agents" not in problems
    outside = project.call("doctor", cwd=project.stage / "home").exits(1).out
    assert "git init" in outside and "npm install" in outside


def test_a_bundle_tells_what_happened_and_holds_no_secret_and_nobodys_words(project):
    project.script({"work": {"write": {"a.txt": "a"}, "say": "SUMMARY: the merger with Initech"}})
    project.call("run", "--agent", "backend-dev", "prepare the merger with Initech").exits(0)
    secrets = ["tr0ub4dor-and-3", "c0rrect-h0rse", "ghp_" + "a1B2c3" * 6]
    with project.places.hub_log.open("a") as log:
        print(f"Failed in {project.repo}: {secrets[0]} https://me:{secrets[1]}@host/x {secrets[2]}", file=log)
    file = project.stage / "report.zip"
    project.call("doctor", "--bundle", file, DB_PASSWORD=secrets[0]).exits(0)
    with zipfile.ZipFile(file) as bundle:
        parts = {name: bundle.read(name).decode() for name in bundle.namelist()}
    assert "Failed in REPOSITORY: [redacted]" in parts["hub.log"] and "pykka " in parts["versions.txt"]
    assert '"outcome": "landed"' in parts["runs.jsonl"] and "ok sandbox" in parts["doctor.txt"]
    private = [*secrets, "Initech", "test@example.com", str(project.repo)]
    assert [words for words in private if words in "".join(parts.values())] == []
    assert "exists" in project.call("doctor", "--bundle", file).exits(2).err


def test_a_bundle_is_written_even_when_the_journal_is_damaged(project):
    project.places.make()
    project.places.journal.write_text("not a database" * 100)
    project.call("doctor", "--bundle", project.stage / "report.zip")
    with zipfile.ZipFile(project.stage / "report.zip") as bundle:
        assert "The runs could not be read" in bundle.read("doctor.txt").decode()


def test_native_windows_is_pointed_to_wsl():
    without_unix = "import sys; sys.modules.update(fcntl=None, termios=None, pwd=None, resource=None)"
    code = f"{without_unix}; from callboard.cli import main; sys.platform = 'win32'; main()"
    done = subprocess.run([sys.executable, "-P", "-c", code, "--version"], capture_output=True, text=True)
    assert done.returncode == 2 and "WSL" in done.stderr and "Traceback" not in done.stderr


def test_the_demo_builds_a_working_project_through_a_failed_review_and_touches_nothing_else(project):
    before = project.head()
    done = project.call("demo", "--fast", TMPDIR=str(project.stage), GIT_DIR=str(project.repo / ".git")).exits(0)
    story = ["scripted", "review failed money", "fixing money", "review passed money", "Landed on main", "c pays a"]
    assert [done.out.index(words) for words in story] == sorted(done.out.index(words) for words in story)
    (repo,) = project.stage.glob("callboard-demo-*/fairshare")
    assert str(repo) in done.out and project.git("rev-list", "--count", "main", cwd=repo) == "5\n"
    assert subprocess.run([sys.executable, "-B", "-m", "unittest", "-q"], cwd=repo, capture_output=True).returncode == 0
    assert project.head() == before and not project.places.folder.exists()
    hub = int(next(repo.parent.glob("state/projects/*/hub.lock")).read_text())
    until(lambda: not alive(hub))


def test_doctor_names_a_call_that_would_fail_and_a_script_that_agents_would_lack(project):
    mine = '[backends.mine]\ncommand = ["sh", "agent.sh", "notes.txt"]'
    project.configure(f'{mine}\n[notify]\ncommand = ["./tell-me"]')
    project.write({"agent.sh": "", "tell-me": ""})
    said = project.call("doctor").exits(0).out
    assert "agent.sh is not committed" in said and "notes.txt" not in said and "./tell-me cannot be started" in said
    (project.repo / "tell-me").chmod(0o755)
    project.commit({})
    said = project.call("doctor").exits(0).out
    assert "agent.sh" not in said and "tell-me" not in said
    project.configure('[notify]\nurls = ["ntfy://${TOPIC}"]')
    assert "TOPIC" in project.call("doctor").exits(1).out


def test_doctor_names_what_would_keep_a_run_from_starting(project):
    mine = '[backends.mine]\ncommand = ["sh", "~/agent.sh"]\n[agents.reviwer]\nbackend = "mine"'
    project.configure(mine, check="mkae test")
    project.git("checkout", "-q", "--detach")
    said = project.call("doctor").exits(1).out
    expected = ("~ is not expanded", 'Did you mean "reviewer"', "not on PATH", "HEAD is detached", "1 problem")
    assert [words for words in expected if words not in said] == []
    project.configure()
    (project.repo / ".git/MERGE_HEAD").write_text(project.head())
    assert "git merge --abort" in project.call("doctor").exits(1).out


def test_doctor_sees_that_a_checks_folder_is_in_no_worktree(project):
    check = '[checks.web]\ncommand = "true"\nfolder = "web"'
    project.configure(check, check=None)
    assert "web does not exist" in project.call("doctor").exits(0).out
    project.configure(f'{check}\nsetup = "true"', check=None)
    project.write({"web/index.html": ""})
    assert "web is not committed, so its set-up fails" in project.call("doctor").exits(1).out
    project.commit({})
    assert "web is not" not in project.call("doctor").exits(0).out


def test_doctor_looks_for_a_program_where_a_call_does(project):
    project.configure('[notify]\ncommand = ["sh"]')
    del project.env["PATH"]
    assert "cannot be started" not in project.call("doctor").exits(0).out


def test_a_summary_does_not_tell_of_work_that_was_undone_or_reverted(project):
    project.script({"validate": {"say": "Both are there."}})
    project.run_plan([task("a", agent="devops"), task("b")], "--no-merge").exits(0)
    project.call("revert", "devops").exits(0)
    assert "Both are there" not in project.call("merge").exits(0).out
    project.run_plan([task("c"), task("d")]).exits(0)
    project.call("undo").exits(0)
    project.script({"chat": plans(task("e"), task("f")), "review:f": FAIL})
    project.call("say", "Try another way", "--yes").exits(1)
    said = project.call("merge").exits(0).out
    assert "Partly landed" in said and "Both are there" not in said


def test_held_work_of_a_solo_run_does_not_read_as_merged_into_main(project):
    held = project.call("run", "--agent", "devops", "--no-merge", "Add a file").exits(0).out
    assert "the task  devops  passed" in held
    assert "the task  devops  merged" in project.call("merge").exits(0).out
    project.script({"work": {"write": {"bad.txt": "x"}}, "review": FAIL})
    said = project.call("run", "--agent", "devops", "Add another").exits(1).err
    assert "The task failed" in said and "Land the task although" in said and '"main"' not in said


def test_a_plan_that_follows_feedback_is_shown_once(project):
    project.run_plan([task("a")]).exits(0)
    project.script({"chat": plans(task("b"), text="One more file.")})
    assert project.call("say", "Add b too").exits(3).out.count("One more file.") == 1


def test_several_failures_are_each_told_briefly(project):
    project.configure("[limits]\nmax_retries = 0", check="! grep -qs . a.txt b.txt || { seq 1000 1400; exit 1; }")
    said = project.run_plan([task("a"), task("b")]).exits(1).err
    assert '"a" failed' in said and '"b" failed' in said and said.count("1400") >= 2 and len(said) < 1600
