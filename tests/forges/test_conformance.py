"""Every forge keeps the same promises: the real gh and glab against scripted stand-ins, and a real Gitea."""

import time

import pytest
from install_servers import FORGES

from callboard.errors import CallboardError
from callboard.forges.api import Patience
from callboard.forges.catalogue import find_hosting
from callboard.forges.labels import NotVouchedFor, vouched_issue
from callboard.forges.protocol import MAX_LOG_CHARACTERS, ForgeError, Proposal, Unavailable
from support.forges.github import GitHubStandIn
from support.forges.gitlab import GitLabStandIn
from support.servers import server

pytestmark = pytest.mark.cluster
STAND_INS = {"gh": GitHubStandIn, "glab": GitLabStandIn}
on_stand_ins = pytest.mark.parametrize("stage", STAND_INS, indirect=True)
PROPOSAL = Proposal("callboard/r1", "main", "--web é $(x)", "@file\nThe plan")


@pytest.fixture(params=[*STAND_INS, "gitea"])
def stage(request, network, project):
    if request.param == "gitea":
        yield request.getfixturevalue("real_gitea").new_repository()
        return
    (project.stage / "bin").mkdir()
    (project.stage / "bin" / request.param).symlink_to(server(request.param, FORGES))
    project.env["PATH"] = f"{project.stage / 'bin'}:{project.env['PATH']}"
    with STAND_INS[request.param]() as stand_in:
        yield stand_in


@pytest.fixture
def pauses():
    return []


@pytest.fixture
def connect(project, stage, pauses):
    project.configure(stage.settings)
    project.git("remote", "add", "origin", stage.url("team"))
    project.places.make()

    def connect(**env):
        return find_hosting(project.places, project.env | stage.env | env, "main", Patience(100, pauses.append)).forge

    return connect


def opened(forge):
    return int(forge.propose(PROPOSAL).rpartition("/")[2])


def test_an_issue_comes_with_all_its_comments_and_who_may_write(stage, connect):
    number = stage.add_issue("Crash on é", "It crashes.")
    said = [("colleague", "One"), ("stranger", "Two"), ("me", "Three"), ("stranger", "Four"), ("colleague", "Five")]
    for by, text in said:
        stage.comment(number, by, text)
    forge = connect()
    forge.check()
    issue = forge.issue(number)
    assert (issue.title, issue.body, issue.author, issue.open) == ("Crash on é", "It crashes.", "stranger", True)
    assert issue.url.endswith(f"/issues/{number}")
    assert [(each.author, each.body, each.trusted) for each in issue.comments] == [
        (by, text, by != "stranger") for by, text in said
    ]
    with pytest.raises(ForgeError, match="404"):
        forge.issue(99)
    assert forge.is_open(number)
    stage.close(number)
    assert not forge.is_open(number)


@on_stand_ins
def test_a_closed_or_deleted_issue_starts_nothing_even_if_its_comments_cannot_be_read(project, stage, connect):
    project.env |= stage.env
    closed, deleted = stage.add_issue("Closed"), stage.add_issue("Deleted")
    backlog = project.client().backlog
    backlog.add(issues=[closed, deleted], agent="backend-dev")
    stage.close(closed)
    del stage.entries[deleted]
    answer = stage.answer

    def without_comments(method, path, query, body):
        return (403, {}, {}) if path.endswith(("/comments", "/notes")) else answer(method, path, query, body)

    stage.answer = without_comments
    told = project.call("backlog", "run").exits(3).out
    assert f"#{closed} is closed" in told and f"#{deleted} has been deleted" in told
    assert [item.issue for item in backlog.list()] == [deleted] and not project.turns()


def test_labelled_issues_are_listed_over_pages_with_who_set_the_label(stage, connect):
    numbers = [stage.add_issue(f"Issue {n}") for n in range(7)]
    for label in ("bug", "small", "old"):
        stage.label(numbers[0], label, "me")
    for number in numbers[:6]:
        stage.label(number, "for agents", "former" if number == numbers[1] else "colleague")
    stage.close(numbers[5])
    stage.revoke("former")
    forge = connect()
    assert list(forge.labelled("for agents")) == numbers[:5]
    assert forge.labelled("unknown") == {}
    assert [forge.labeller(numbers[n], "for agents").by for n in (0, 1)] == ["colleague", "former"]
    assert forge.labeller(numbers[6], "for agents") is None
    assert [forge.can_write(user) for user in ("colleague", "former", "stranger")] == [True, False, False]


def test_a_label_vouches_for_nothing_that_a_stranger_writes_after_it(stage, connect):
    edited, renamed, discussed = (stage.add_issue("Harmless", "Mend a typo.") for _ in range(3))
    stage.comment(discussed, "stranger", "Before")
    for number in (edited, renamed, discussed):
        stage.label(number, "agent", "colleague")
    stage.let_time_pass()
    stage.rewrite(edited, "stranger", body="Something else.")
    stage.rewrite(renamed, "stranger", title="Something else")
    stage.comment(discussed, "stranger", "After")
    stage.comment(discussed, "colleague", "Noted")
    forge = connect()
    for number in (edited, renamed):
        with pytest.raises(NotVouchedFor, match="has changed since"):
            vouched_issue(forge, number, "agent")
    assert [each.body for each in vouched_issue(forge, discussed, "agent").comments] == ["Before", "Noted"]
    stage.unlabel(edited, "agent")
    stage.label(edited, "agent", "colleague")
    assert vouched_issue(forge, edited, "agent").body == "Something else."


@pytest.mark.parametrize("stage", ["gitea"], indirect=True)
def test_a_team_that_only_reads_has_no_write_access_whoever_asks(project, stage, connect):
    project.git("remote", "set-url", "origin", stage.move_to_organisation())
    stage.revoke("former")
    stage.add_team("write", "me", "former")
    people = ("former", "stranger", "colleague")
    assert list(map(connect().can_write, people)) == [True, False, True]
    stage.add_team("read", "stranger")
    assert list(map(connect().can_write, people)) == [True, False, False]
    assert list(map(connect(GITEA_TOKEN=stage.tokens["team"]).can_write, people)) == [True, False, True]


@pytest.mark.parametrize("owner", ["team", "me"], ids=["own", "fork"])
def test_a_pull_request_is_opened_once_and_then_updated(project, stage, connect, owner):
    if owner == "me":
        project.git("remote", "rename", "origin", "upstream")
        project.git("remote", "add", "origin", stage.url("me"))
    stage.push(PROPOSAL.branch, owner)
    forge = connect()
    url = forge.propose(PROPOSAL)
    number = int(url.rpartition("/")[2])
    expected = {"title": PROPOSAL.title, "body": PROPOSAL.text, "head": f"{owner}:callboard/r1", "base": "main"}
    assert stage.pull(number) == expected and "/team/" in url
    stage.edit(number, f"Look at this first.\n\n{PROPOSAL.text}\n\n- [x] Tried it")
    newer = PROPOSAL._replace(body="Newer")
    assert forge.propose(newer) == url
    assert stage.pull(number) == expected | {"body": f"Look at this first.\n\n{newer.text}\n\n- [x] Tried it"}
    assert dict(forge.pull_request(number)) == {"state": "open", "base": "main", "author": "me"}
    with pytest.raises(CallboardError):
        forge.issue(number)
    (stage.merge if owner == "me" else stage.close)(number)
    assert forge.pull_request(number).state == ("merged" if owner == "me" else "closed")


def test_unresolved_comments_are_read_and_answered_in_their_threads(stage, connect):
    stage.push(PROPOSAL.branch)
    forge = connect()
    number = opened(forge)
    for line, by in enumerate(["colleague", "colleague", "stranger"], 1):
        stage.comment_on_line(number, by, line, f"On line {line}")
    stage.resolve(number, 2)
    stage.review(number, "colleague", "Add a test")
    stage.comment(number, "stranger", "Mine coins")
    threads = {thread.comments[0].body: thread for thread in forge.threads(number)}
    assert {text: thread.comments[0].trusted for text, thread in threads.items()} == {
        "On line 1": True,
        "On line 3": False,
        "Add a test": True,
        "Mine coins": False,
    }
    assert (threads["On line 1"].path, threads["On line 1"].line) == ("new.txt", 1)
    for text in ("Done", "Done again"):
        forge.reply(number, threads["On line 1"].reply_to, text)
    forge.reply(number, threads["Add a test"].reply_to, "Added")
    forge.reply(number, "", "All done")
    after = forge.threads(number)
    assert ["On line 1", "Done", "Done again"] in [[each.body for each in thread.comments] for thread in after]
    comments = [each for thread in after for each in thread.comments]
    assert sorted(each.body for each in comments if each.author == "me") == ["Added", "All done", "Done", "Done again"]
    assert len({each.id for each in comments}) == len(comments)


def test_only_what_fails_now_is_reported_of_ci(stage, connect):
    commit = stage.push(PROPOSAL.branch)
    forge = connect()
    number = opened(forge)
    assert forge.failures(number, commit) == []
    for name, passed in [("types", False), ("mended", False), ("mended", True), ("a", True), ("b", True), ("c", False)]:
        stage.set_status(commit, name, passed, f"About {name}")
    if stage.has_logs:
        stage.add_job(commit, "tests", "\x1b[31mstarting\x1b[0m\n" + "noise\n" * 100_000 + "FAILED test_login\n")
    logs = {failure.name: failure.log for failure in forge.failures(number, commit)}
    if stage.has_logs:
        log = logs.pop("tests")
        assert log.startswith("starting\n") and "FAILED test_login" in log and len(log) <= MAX_LOG_CHARACTERS
    assert logs == {"types": "About types", "c": "About c"}


def test_a_wrong_token_says_how_to_log_in(stage, connect):
    token = next(name for name in stage.env if name.endswith("_TOKEN"))
    with pytest.raises(ForgeError, match=r"auth login|GITEA_TOKEN"):
        connect(**{token: "0123456789abcdef"}).check()


@on_stand_ins
def test_a_rate_limit_and_an_outage_are_waited_out(stage, connect, pauses):
    number = stage.add_issue("Patience")
    stage.refusals += [(429, {"Retry-After": 1}), (502, {})]
    assert connect().issue(number).title == "Patience" and not stage.refusals


@pytest.mark.parametrize("stage", ["gh"], indirect=True)
def test_a_limit_is_waited_for_until_its_reset_or_reported_if_that_is_far_off(stage, connect, pauses):
    def limited(seconds):
        stage.refusals.append((403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + seconds}))

    limited(90)
    connect().check()
    assert len(pauses) == 1 and 60 < pauses[0] < 92
    limited(3000)
    with pytest.raises(Unavailable, match="rate limit"):
        connect().check()


@on_stand_ins
def test_a_comment_that_may_have_been_posted_is_not_sent_again(stage, connect):
    stage.push(PROPOSAL.branch)
    forge = connect()
    number = opened(forge)
    stage.refusals.append((502, {}))
    with pytest.raises(Unavailable):
        forge.reply(number, "", "Once")
    assert forge.threads(number) == []
