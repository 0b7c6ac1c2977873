"""A seeded user gives every order with every flag in any order, to a real hub on a real repository.

Agents are scripted. Each piece of work is a file of its own, so git shows exactly whose work is where.
"""

import os
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from callboard.errors import CallboardError
from support.project import FAIL, Project, assigns, plans, task, until

USERS = int(os.environ.get("CALLBOARD_TEST_USERS", "3"))
SEED = int(os.environ.get("CALLBOARD_TEST_SEED", "1"))
WORK = {"write": {}, "sh": "echo work > work-$$-$(date +%N)", "usage": {"cost_usd": 1}}
ASKS = {"write": {}, "say": "BLOCKED: Which one?"}
AT_WORK = {"working", "checking", "reviewing", "merging", "deciding"}

any_flags = st.lists(
    st.sampled_from(
        [("no_merge", True), ("pr", True), ("yes", True), ("budget", 1.5), ("budget", 99), ("parallel", 3)]
    ),
    max_size=2,
).map(dict)
any_kinds = st.lists(st.sampled_from(["good", "good", "good", "bad", "bad", "asks", "guarded"]), min_size=1, max_size=3)
any_index = st.integers(0, 59)


class User(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.project = project = Project(Path(self.folder.name))
        project.configure("[limits]\nmax_review_rounds = 1")
        self.remote = project.add_scripted_forge()
        self.client = project.client()
        self.client.hire("ada", "devops", auto_merge=False)
        self.moves = {"work": WORK, "fix": WORK, "decide": ASKS}
        self.count = 0
        self.delivery = {}
        """By run, the flag that was given last."""
        self.mine = set()
        """The user's own files on main."""

    def teardown(self):
        self.project.close()
        log = self.project.places.hub_log.read_text()
        self.folder.cleanup()
        assert "Traceback" not in log, log

    def name(self, kind):
        self.count += 1
        return f"{kind}{self.count}"

    def tasks(self, kinds):
        made = []
        for kind in kinds:
            id = self.name(kind)
            if kind == "bad":
                self.moves[f"review:{id}"] = [FAIL, FAIL, {}]
            elif kind == "asks":
                self.moves[f"work:{id}"] = [ASKS, WORK]
            elif kind == "guarded":
                self.moves[f"work:{id}"] = WORK | {"sh": f"mkdir work-{id} && echo {{}} > work-{id}/.mcp.json"}
            elif kind == "slow":
                self.moves[f"work:{id}"] = [{"write": {}, "wait": "never"}, WORK]
            made.append(task(id, ["backend-dev", "frontend-dev"][self.count % 2]))
        return made

    def views(self):
        return [self.client.status(run) for run in self.delivery]

    def pick(self, index):
        return list(self.delivery)[index % len(self.delivery)]

    def pushed(self):
        return self.project.git("for-each-ref", cwd=self.remote)

    @contextmanager
    def asking_for(self, *, steps=None, lands=False, pushes=False, run=None):
        """Nothing lands, is pushed or is paid for but what is named, and no other run changes."""
        project = self.project
        project.script(self.moves)
        head = project.head()
        pushed = self.pushed()
        turns = len(project.turns())
        others = {view.run: view.cause for view in self.views() if view.run != run}
        yield
        assert lands or project.head() == head, "something landed unasked"
        assert pushes or self.pushed() == pushed, "something was pushed unasked"
        assert steps is None or set(project.steps()[turns:]) <= steps, "a turn was paid for unasked"
        for other, before in others.items():
            now = self.client.status(other).cause
            assert now == before or now.kind == "carried_over" or run == "any"

    def building(self, run, flags, steps=None):
        given = [name for name in flags if name in ("no_merge", "pr")]
        delivery = given[-1] if given else self.delivery.get(run)
        if run:
            self.delivery[run] = delivery
        self.next_delivery = delivery
        return self.asking_for(steps=steps, lands=delivery is None, pushes=delivery == "pr", run=run)

    def start(self, flags, *request, stop_at=None, **how):
        with self.building(None, flags):
            following = self.client.run(*request, **how, **flags)
            if stop_at:
                until(lambda: self.project.turns("work", stop_at))
                self.client.stop(following.run)
            following.wait()
        self.delivery[following.run] = self.next_delivery

    # Starting

    @rule(kinds=any_kinds, flags=any_flags, chained=st.booleans())
    def run_a_plan_file(self, kinds, flags, chained):
        tasks = self.tasks(kinds)
        if chained and len(tasks) > 1:
            tasks[-1]["needs"] = [tasks[0]["id"]]
        self.start(flags, plan=tasks)

    @rule(kinds=any_kinds, flags=any_flags)
    def run_a_request(self, kinds, flags):
        self.moves["plan"] = plans(*self.tasks(kinds))
        self.start(flags, "Build it")

    @rule(flags=any_flags)
    def run_a_named_agent(self, flags):
        self.start(flags, "Do it", agent="ada")

    @rule(flags=any_flags)
    def run_and_stop(self, flags):
        first, slow = self.tasks(["good", "slow"])
        flags.pop("budget", None)
        self.start(flags, plan=[first, slow | {"needs": [first["id"]]}], stop_at=slow["id"])

    # Going on

    def with_room(self, run, flags):
        """A budget that is spent already would be refused."""
        spent = self.client.status(run).spend.usd
        return {name: value for name, value in flags.items() if name != "budget" or value > spent}

    @precondition(lambda self: self.delivery)
    @rule(index=any_index, flags=any_flags, retry=st.booleans())
    def resume(self, index, flags, retry):
        run = self.pick(index)
        before = self.client.status(run)
        with self.building(run, flags, steps=set() if before.finished else None):
            self.client.resume(run, retry=retry, **self.with_room(run, flags)).wait()

    @precondition(lambda self: self.delivery)
    @rule(index=any_index)
    def ask_a_question(self, index):
        before = self.client.status(self.pick(index))
        if before.mode == "solo" or before.question or not before.tasks:
            return
        self.moves["chat"] = {"say": "You are welcome!"}
        with self.asking_for(steps={"chat"}, run=before.run):
            self.client.say("Thanks", run=before.run, budget=999).wait()
        after = self.client.status(before.run)
        assert after.summary == before.summary
        assert after.outcome == before.outcome or before.proposal or before.cause.kind == "budget_spent"

    @precondition(lambda self: self.delivery)
    @rule(index=any_index, kinds=any_kinds, flags=any_flags)
    def ask_for_more(self, index, kinds, flags):
        self.say(self.pick(index), kinds, flags)

    def say(self, run, kinds, flags, to=""):
        tasks = self.tasks(kinds)
        self.moves["chat"] = assigns(*tasks)
        self.moves["plan"] = plans(*tasks)
        with self.building(run, flags):
            self.client.say("More", run=run, to=to, **self.with_room(run, flags)).wait()

    @precondition(lambda self: self.delivery)
    @rule(index=any_index, pr=st.booleans())
    def merge_whether_offered_or_not(self, index, pr):
        with suppress(CallboardError):
            self.merge(self.pick(index), pr=pr)

    def merge(self, run, pr=False, commit=""):
        with self.asking_for(steps=set(), lands=not pr, pushes=pr, run=run):
            finished = self.client.merge(run, pr=pr, commit=commit).wait()
        self.delivery[run] = "pr" if pr else None if self.delivery[run] == "pr" else self.delivery[run]
        return finished

    @precondition(lambda self: self.delivery)
    @rule(index=any_index, times=st.integers(2, 6))
    def take_up_offers(self, index, times):
        for number in range(times):
            offers = [offer for view in self.views() for offer in self.client.offers(view)]
            if offers:
                self.take_up(offers[-1 - (index + number) % len(offers)])
                self.the_report_is_what_git_holds()

    def take_up(self, offer):
        client = self.client
        run = offer.run
        before = client.status(run)
        match offer.order:
            case "approve" | "deny":
                others = [each for each in client.approvals() if each.id != offer.action and each.type != "parallelize"]
                with self.asking_for(steps=set(), run=run):
                    getattr(client, offer.order)(offer.action)
                assert all(each in client.approvals() for each in others)
                assert offer.action not in [each.action for each in client.status(run).offers]
            case "diff":
                assert "work-" in client.project.diff(offer.action or run)
            case "merge":
                assert self.merge(run, commit=offer.commit).outcome == "landed"
            case "revert":
                with self.asking_for(steps=set(), run=run):
                    client.revert(offer.agent, run=run, commit=offer.commit).wait()
                assert offer.commit not in [each.commit for each in client.status(run).tasks if each.state == "merged"]
            case "undo":
                with self.asking_for(steps=set(), lands=True, run=run):
                    client.undo()
                assert any(each.undone and each.tip == offer.commit for each in client.status(run).landings)
            case "answer" | "say":
                turns = len(self.project.turns())
                self.say(run, ["good"], {"budget": 999}, to=offer.agent)
                assert len(self.project.turns()) > turns
            case "resume" | "go_on" | "set_budget":
                flags = {"budget": 999} if offer.order == "set_budget" else {}
                with self.building(run, flags):
                    client.resume(run, retry=offer.order != "go_on", **flags).wait()
                after = client.status(run)
                assert (after.cause, after.spend, after.tip) != (before.cause, before.spend, before.tip)
            case "revise":
                pass  # it needs a forge, and has tests of its own
            case other:
                raise AssertionError(f"{other} is offered for a run at rest")

    # The user's own doings

    @rule()
    def commit_on_main(self):
        name = self.name("mine")
        self.project.commit({name: "mine\n"})
        self.mine.add(name)

    @rule(on=st.booleans())
    def switch_auto_merge(self, on):
        with self.asking_for(steps=set()):
            self.client.set_agent("ada", auto_merge=on)

    @rule()
    def fire_and_hire_again(self):
        with self.asking_for(steps=set()):
            self.client.fire("ada")
            self.client.hire("ada", "devops")

    @invariant()
    def the_report_is_what_git_holds(self):
        project = self.project
        on_main = project.landed()
        reported = set()
        for view in self.views():
            landed = {file for each in view.tasks if each.landed for file in each.files}
            waiting = {file for each in view.tasks if each.state == "merged" for file in each.files} - landed
            reported |= landed
            assert set(project.git("diff", "--name-only", view.base, view.tip).split()) == waiting
            assert not waiting or project.git("rev-parse", view.branch).strip() == view.tip
            assert view.outcome and not AT_WORK & {each.state for each in view.tasks}
            assert view.outcome != "landed" or (landed and not waiting)
            assert view.outcome not in ("undone", "answered") or not (landed or waiting)
            assert view.outcome != "ready" or waiting
            assert view.finished or view.offers
            pending = {each.id for each in self.client.approvals() if each.run == view.run}
            offered = {each.action for each in view.offers if each.order == "approve"}
            assert offered == {id for id in pending if id.startswith(view.run)}
        assert {name for name in on_main if name.startswith("work-")} == reported
        assert self.mine <= on_main and project.git("status", "--porcelain") == ""


def test_each_order_does_what_it_says_and_every_offer_works():
    chosen = settings(
        max_examples=USERS,
        stateful_step_count=25,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED)(User), settings=chosen)
