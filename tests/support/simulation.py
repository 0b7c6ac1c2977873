"""The hub's real rules, with no process or socket, against a scripted world that answers in any order.

A commit is a tuple of pieces, one for each turn's work. The world notes which pieces each gate has passed and which
trees the check has passed, and holds every lease and every landing against that record.
"""

import json
import random
from collections import Counter, defaultdict, deque

from callboard.bus import codec, events, jobs, messages
from callboard.bus.checks import CheckResult, Evidence
from callboard.bus.requests import Decide
from callboard.bus.work import Change, Flags, Hire, ModuleMap, Role, RunConfig, Usage
from callboard.config import Settings
from callboard.rules import approvals, gate, lead, queue, state
from callboard.rules.routing import router
from callboard.rules.run import rule as run_rule
from callboard.rules.run.concluding import IN_A_CYCLE
from callboard.rules.run.state import Run
from callboard.rules.run.takeover import task_to_take
from callboard.rules.run.task import AT_WORK
from callboard.rules.supervisor import rule as supervisor_rule
from callboard.rules.supervisor.state import Supervisor

RUN = "r1"
ROLES = ("backend-dev", "frontend-dev", "devops")
ACTORS = {
    "supervisor": (Supervisor, supervisor_rule.rule),
    "router": (router.Router, router.rule),
    "approvals": (approvals.Approvals, approvals.rule),
    "queue": (queue.Queue, queue.rule),
    "run": (Run, run_rule.rule),
    "lead": (lead.Lead, lead.rule),
    "gate": (gate.Gate, gate.rule),
}
FAULTS = ("error", "server", "silence", "overtime", "rate_limit", "login", "setup", "share", "too_large")


class Hub:
    """Mailboxes in order, actors in any order, and a journal from which any actor may be restarted."""

    def __init__(self, rng):
        self.rng, self.now = rng, 1000.0
        self.mail, self.states, self.rows = defaultdict(deque), {}, defaultdict(dict)
        self.events = []

    def send(self, to, message):
        self.mail[to].append(message)

    def state(self, address):
        if address not in self.states:
            stored = {}
            for (name, key), data in self.rows[address].items():
                if key:
                    stored.setdefault(name, {})[key[1:]] = codec.unpack(data)
                else:
                    stored[name] = codec.unpack(data)
            self.states[address] = state.restore(ACTORS[address.partition("/")[0]][0], address, stored)
        return self.states[address]

    def step(self, address):
        before = self.state(address)
        after, posts = state.step(ACTORS[address.partition("/")[0]][1], before, self.mail[address].popleft(), self.now)
        for name, key, value in state.changes(before, after):
            if value is state.GONE:
                del self.rows[address][name, key]
            else:
                self.rows[address][name, key] = codec.pack(value)
        self.states[address] = after
        return posts


class World(Hub):
    def __init__(self, seed):
        super().__init__(rng := random.Random(seed))
        self.trouble = rng.choice([0, 0.05, 0.15, 0.4])
        self.config = self._config()
        self.commits, self.head = {"c0": ()}, "c0"
        self.leases, self.cancelled, self.seen, self.boot = {}, set(), set(), 0
        self.reviewed, self.checked, self.snapshots, self.protected = defaultdict(set), set(), {}, set()
        self.base_fails = rng.random() < 0.1
        self.spent, self.lead_turns, self.tries = Counter(), 0, Counter()
        self.ids, self.user_moves, self.landings = 0, 0, 0
        self.chained = rng.random() < 0.3
        """Its tasks need each other and its reviews are strict, which is where starting ahead is put to the test."""
        self.names_tests = seed % 3 > 0
        self.setting_up = set()
        self.saw_red_base = False
        self.reminders = []
        self.merged = set()
        """The pieces that have been on the run branch."""
        self.habits = Counter()
        """How often each of the ways to save time was taken."""

    def _config(self):
        rng = self.rng
        limits = {
            "max_depth": rng.choice([1, 2, 5, 5]),
            "max_delegations": rng.choice([4, 20, 20]),
            "budget_rounds": rng.choice([2, 7]),
            "hard_ceiling_rounds": rng.choice([4, 10]),
            "max_review_rounds": rng.randint(1, 3),
            "max_direct_fixes": rng.randint(0, 2),
            "max_retries": rng.randint(0, 2),
            "budget_usd": rng.choice([1.0, 25.0, 25.0]),
        }
        areas = {key: {"max_parallel": rng.randint(1, 3)} for key in ("team", "dev", "qa")}
        areas["dev"]["budget_usd"] = rng.choice([None, 0.5])
        gates = rng.choice([["review"], ["review"], ["review", "qa"], []])
        settings = Settings.model_validate(
            {"check": "check", "gates": gates, "limits": limits, "areas": areas, "start_ahead": rng.random() < 0.85}
        )
        flags = Flags(yes=rng.random() < 0.5, parallel=rng.choice([None, None, 4]), no_merge=rng.random() < 0.2)
        hires = {name: Hire(name=name, role="devops") for name in ("ada", "bo")[: rng.choice([0, 0, 2])]}
        return RunConfig(settings=settings, flags=flags, roles=tuple(Role(name=name) for name in ROLES), hires=hires)

    def chance(self, scale=1.0):
        return self.rng.random() < self.trouble * scale

    def commit(self, pieces):
        id = next((id for id, known in self.commits.items() if known == pieces), f"c{len(self.commits)}")
        self.commits[id] = pieces
        return id

    @property
    def run(self):
        return self.state(f"run/{RUN}")

    def approved(self, kind):
        """Only what the log says was approved."""
        ids = {e.id for e in self.events if isinstance(e, events.ApprovalDecided) and e.approved and e.action == kind}
        return [self.state("approvals").closed[id] for id in ids]

    # Playing

    def begin(self):
        mode = self.rng.choice(["team", "team", "file", "solo"])
        delegation = None
        if mode != "team":
            tasks = self.assignments([*ROLES, "architect", "qa-lead", *self.config.hires], 1 if mode == "solo" else 6)
            delegation = messages.Delegation.model_validate({"tasks": tasks})
        sure = mode != "solo" or self.rng.random() < 0.7
        about = {
            "ticket": "t",
            "request": "Build it",
            "branch": "main",
            "base": self.head,
            "run_branch": "r",
            "modules": ModuleMap(),
        }
        self.grant()
        self.send(
            f"run/{RUN}", messages.Begin(config=self.config, mode=mode, delegation=delegation, sure=sure, **about)
        )

    def grant(self):
        self.send("supervisor", messages.Grant(run=RUN, env={}, copies={}))
        self.beat()

    def beat(self):
        held = tuple(self.leases)
        self.send("supervisor", jobs.Heartbeat(node="local", boot=str(self.boot), leases=held, backends=("claude",)))

    def play(self, most=30_000):
        """Until the run has finished and all is quiet. Returns its outcome."""
        quiet = 0
        for _ in range(most):
            choices = [to for to, letters in self.mail.items() if letters] * 3 + list(self.leases)
            if not choices:
                if self.run.outcome:
                    assert self.run.cause != IN_A_CYCLE, "the run has ended although a task could go on"
                    return self.run.outcome
                quiet += 1
                self.pass_time(40)
                assert quiet < 20, f"deadlock: {[(t.id, t.state, t.needs) for t in self.run.tasks.values()]}"
                self.send("supervisor", messages.Tick())
                self.beat()
                continue
            self.pass_time(self.rng.choice([0, 0, 0, 0.01, 0.3]))
            choice = self.rng.choice(choices)
            if choice in self.leases and self.gives_up_its_slot(self.leases[choice]):
                self.setting_up.add(choice)
                self.send("supervisor", jobs.SettingUp(node="local", lease=choice))
            elif choice in self.leases:
                quiet = 0
                self.finish(self.leases.pop(choice))
            elif choice == "repository":
                self.git(self.mail[choice].popleft())
            else:
                self.deliver(self.step(choice))
                self.check_agents(choice)
            if self.chance(0.1):
                self.disturb()
        raise AssertionError("the run does not end")

    def pass_time(self, seconds):
        self.now += seconds
        if any(due <= self.now for due in self.reminders):
            self.reminders = [due for due in self.reminders if due > self.now]
            self.send(f"run/{RUN}", messages.Reminder(seconds=0))

    def deliver(self, posts):
        for to, message in posts:
            if to == "events":
                self.events.append(message)
            elif isinstance(message, jobs.Lease) and not message.ahead and message.id not in self.seen:
                self.seen.add(message.id)
                self.check_lease(message)
                self.leases[message.id] = message
            elif isinstance(message, messages.Reminder):
                self.reminders.append(self.now + message.seconds)
            elif isinstance(message, jobs.Cancel):
                self.cancelled.add(message.lease)
                if message.lease not in self.leases:
                    result = jobs.Result(fault="cancelled")
                    self.send("supervisor", jobs.Finished(node="local", lease=message.lease, result=result))
            elif to.partition("/")[0] in (*ACTORS, "repository"):
                if isinstance(message, jobs.Turn) and not message.by_hand:
                    self.check_turn(message)
                self.send(to, message)

    def disturb(self):
        kinds = ["restart", "restart", "node", "decide", "decide", "commit", "stop", "say", "agent", "takeover"]
        match self.rng.choice(kinds):
            case "restart":
                self.states.pop(self.rng.choice([*self.states, "router"]), None)
                self.reminders = []
                self.grant()
            case "node":
                self.leases, self.boot = {}, self.boot + 1
                self.beat()
            case "decide":
                self.decide(self.rng.random() < 0.7)
            case "commit":
                self.head = self.commit((*self.commits[self.head], ("user", self.next_id())))
            case "stop" if self.run.started:
                self.send(f"run/{RUN}", messages.Stop(ticket="t"))
            case "say" if self.run.started and self.user_moves < 6:
                self.resume("say")
            case "takeover" if self.run.tasks and self.user_moves < 6:
                agent = self.rng.choice(list(self.run.tasks.values())).author
                if task_to_take(self.run, agent):
                    self.resume("takeover", agent)
            case "agent" if self.leases:
                job = self.rng.choice(list(self.leases.values())).job
                self.send("supervisor", messages.Interrupt(run=RUN, agent=job.agent))
                self.send(f"run/{RUN}", messages.Interrupted(agent=job.agent, tasks=(job.task,) if job.task else ()))

    def decide(self, approved):
        for id in self.state("approvals").pending:
            self.send("approvals", Decide(id=id, approved=approved))

    def resume(self, intent="resume", target=""):
        self.user_moves += 1
        self.lead_turns -= self.config.settings.limits.hard_ceiling_rounds  # the user has asked for more
        if intent == "say":
            names = [task.author for task in self.run.tasks.values()]
            target = self.rng.choice(["", "", *names[:2], *(["dev-lead"] if names else [])])
        self.grant()
        config = self.config.but(flags=Flags())
        resume = messages.Resume(ticket="t", config=config, intent=intent, text="More", target=target, head=self.head)
        self.send(f"run/{RUN}", resume)

    # The scripted agents and checks

    def next_id(self):
        self.ids += 1
        return f"t{self.ids}"

    def assignments(self, names, most):
        tasks = []
        for _ in range(self.rng.randint(1, most)):
            needs = [each["id"] for each in tasks if self.rng.random() < 0.3]
            if self.chained and tasks:
                needs = [self.rng.choice(tasks[-2:])["id"]]
            files = [self.rng.choice(["a/**", "a/b.py", "c.py"])] if self.rng.random() < 0.3 else []
            agent = self.rng.choice([*names[:3], *names])
            tasks.append({"id": self.next_id(), "agent": agent, "task": "Do it", "needs": needs, "files": files})
        return tasks

    def gives_up_its_slot(self, lease):
        may = isinstance(lease.job, jobs.Turn) and lease.job.holds_a_slot and not lease.readied
        return may and lease.id not in self.setting_up and self.rng.random() < 0.1

    def finish(self, lease):
        job = lease.job
        if lease.id in self.cancelled and self.rng.random() < 0.8:
            result = jobs.Result(fault="cancelled")
        elif lease.id in self.setting_up:
            result = jobs.Result(fault="readied")
        elif isinstance(job, jobs.Check):
            passed = not (self.base_fails if job.commit == "c0" else self.chance())
            self.checked |= {job.commit} if passed else set()
            self.saw_red_base |= job.scope == "base" and not passed
            shares = job.parts if passed and not self.chance() else ()
            self.habits["shared check"] += len(job.parts) > 1
            self.habits["split"] += bool(job.parts) and not shares
            result = jobs.Result(
                check=CheckResult(
                    evidence=Evidence(added=tuple(part.task for part in job.parts) or (job.task,)),
                    evidence_by_task={part.task: Evidence(added=(part.task,)) for part in shares},
                    passed=passed,
                    as_before=not passed and self.base_fails,
                    command="check",
                    names_tests=self.names_tests,
                    seconds=self.rng.choice([0.1, 5]),
                )
            )
        elif job.by_hand:
            result = jobs.Result(by_hand="abandoned" if self.chance() else "finished", change=self.work(job))
        elif job.writes and job.commit == job.base and self.chance(0.2):
            result = jobs.Result(fault="setup", unbegun=True)
        elif self.chance(0.5):
            result = jobs.Result(fault=self.rng.choice(FAULTS), text="It broke.", usage=Usage(cost_usd=0.05))
            counts = lease.id in self.state("supervisor").leases and self.state("supervisor").nodes[
                "local"
            ].boot == str(self.boot)
            self.tries[job.id] += counts and result.fault in ("error", "silence", "overtime", "too_large")
        else:
            change = self.work(job) if job.writes else None
            result = jobs.Result(text=self.reply(job), usage=Usage(cost_usd=0.1), change=change)
        self.send("supervisor", jobs.Finished(node="local", lease=lease.id, result=result))

    def work(self, turn):
        if self.chance(0.3):
            return Change(base=turn.base, commit=turn.base, tree=turn.base)
        piece = (turn.task, self.next_id())
        id = self.commit((*self.commits[turn.base], piece))
        flaws = {name: ("f",) for name in ("markers", "secrets", "protected") if self.chance(0.3)}
        self.snapshots[piece] = flaws
        return Change(base=turn.base, commit=id, tree=id, files=("f",), **flaws)

    def reply(self, turn):
        rng, names = self.rng, [role.name for role in turn.brief.roster]
        names = names if turn.writes else names or ["nobody"]
        if turn.writes:
            if self.chance(0.3):
                return "BLOCKED: Which one?"
            return f"@{rng.choice(names)}: go on" if names and rng.random() < 0.5 else "Done."
        if turn.step == "review":
            if self.chance(1.5) or (self.chained and rng.random() < 0.3):
                return rng.choice(["VERDICT: FAIL\n1. wrong", "VERDICT: FAIL\n1. wrong", "No idea."])
            self.reviewed[self.commits[turn.commit][-1]].add(turn.role)
            return "VERDICT: PASS"
        if self.chance(0.5):
            return rng.choice(
                [
                    "Which one?",
                    "BLOCKED: Which one?",
                    "[ANSWER]No.[/ANSWER]",
                    '[{"agent": "nobody-at-all", "task": "x"}]',
                    "[PLAN]x[/PLAN]",
                ]
            )
        if turn.step == "map":
            return json.dumps({"modules": [{"name": name, "responsibility": name} for name in ("api", "web")]})
        if turn.step in ("validate", "chat", "decide") and rng.random() < (0.8 if turn.step == "validate" else 0.3):
            return "That is all."
        if turn.area != "team" and rng.random() < 0.3:
            names = [*names, "devops", "qa-tests" if turn.area == "dev" else "dev-lead"]
        tasks = self.assignments(names, 5 if turn.step in ("plan", "assign") else 2)
        if turn.step in ("decide", "chat") and turn.brief.team and rng.random() < 0.6:
            again = turn.task or rng.choice(turn.brief.team).task
            first = [tasks[0] | {"id": self.next_id()}] * (rng.random() < 0.3)
            tasks = [*first, tasks[0] | {"id": again, "needs": [each["id"] for each in first]}]
        return json.dumps({"tasks": tasks, "parallel": rng.choice([None, None, 1, 5])})

    # The scripted repository

    def git(self, order):
        blocked = "The disk is full." if self.chance(0.2) else ""
        match order:
            case messages.Look():
                self.send(f"run/{RUN}", messages.Claimed(task=order.task, head=self.head))
            case messages.CatchUp():
                id = self.commit((*self.commits[order.onto], self.commits[order.commit][-1]))
                caught_up = messages.CaughtUp(task=order.task, base=order.onto, commit=id)
                self.send(f"run/{RUN}", caught_up.but(conflicts=("f",) * self.chance()))
            case messages.Combine():
                self.send(f"run/{RUN}", self.combine(order))
            case messages.Stack():
                self.send("queue", self.stack(order).but(blocked=blocked))
            case messages.Advance():
                self.merged.update(() if blocked else self.commits[order.commit])
                self.send("queue", messages.Advanced(run=RUN, commit=order.commit, blocked=blocked))
            case messages.Land() if blocked or self.head != order.base:
                self.send("queue", messages.Landed(run=RUN, blocked=blocked, head="" if blocked else self.head))
            case messages.Land():
                self.check_landing(order)
                self.head, self.landings = order.tip, self.landings + 1
                self.send("queue", messages.Landed(run=RUN))

    def conflicts(self, work, onto):
        return work.base != onto and self.chance()

    def combine(self, order):
        parts = []
        left_out = []
        parent = order.onto
        for part in order.parts:
            if self.conflicts(part, parent):
                left_out.append(part.task)
            else:
                id = self.commit((*self.commits[parent], self.commits[part.commit][-1]))
                parts.append(jobs.Part(task=part.task, base=parent, commit=id))
                parent = id
        return messages.Combined(id=order.id, task=order.task, parts=parts, tree=parent, left_out=left_out)

    def stack(self, order):
        parent, merged = order.onto, []
        for candidate in order.candidates:
            assert not self.unmerged(candidate.base), "work merges before what it started from"
            id = self.commit((*self.commits[parent], self.commits[candidate.commit][-1]))
            cause = "conflict" if self.conflicts(candidate, parent) else "hook" if self.chance(0.2) else None
            if cause:
                problem = messages.Returned(task=candidate.task, cause=cause, base=parent, commit=id, files=("f",))
                return messages.Stacked(run=RUN, id=order.id, merged=tuple(merged), problem=problem)
            merged.append(messages.Merged(task=candidate.task, parent=parent, commit=id, tree=id))
            parent = id
        return messages.Stacked(run=RUN, id=order.id, merged=tuple(merged))

    # The promises

    def unmerged(self, commit):
        return [piece for piece in self.commits[commit] if piece[0] != "user" and piece not in self.merged]

    def check_agents(self, address):
        if address == f"run/{RUN}":
            at_work = (task for task in self.run.tasks.values() if task.state in AT_WORK)
            authors = [task.author for task in at_work if task.role not in self.config.hires]
            assert len(set(authors)) == len(authors), "two tasks share an agent"

    def check_caps(self, turn):
        settings = self.config.settings
        wider = self.approved("parallelize")
        caps = {
            key: max([area.max_parallel, self.config.flags.parallel or 0, *(a.amount for a in wider if a.area == key)])
            for key, area in settings.all_areas().items()
        }
        held = self.state("supervisor").leases.keys() - self.setting_up
        running = (lease.job for lease in self.leases.values() if lease.id in held)
        areas = [job.area for job in (turn, *running) if isinstance(job, jobs.Turn) and job.holds_a_slot]
        assert areas.count(turn.area) <= caps[turn.area], f"too many agents at once under {turn.area}"
        assert len(areas) <= max(caps.get(key, 0) for key in (*self.run.areas, *settings.gates))

    def check_turn(self, turn):
        """When it is asked for."""
        if turn.step == "review":
            assert not self.unmerged(turn.base), "a review is paid for before the work beneath it is merged"
            checked = turn.brief.checked
            if checked and checked.passed:
                piece = self.commits[turn.commit][-1]
                assert any(piece in self.commits[id] for id in self.checked)
                assert checked.evidence.added == (turn.task,), "it has another task's evidence"
            else:
                assert self.saw_red_base, "a review is paid for before the check has passed"
        self.habits["carried"] += turn.brief.cause == "needs"
        if turn.writes and (beneath := self.unmerged(turn.base)):
            self.habits["started ahead"] += 1
            self.habits["followed"] += turn.brief.cause == "needs"
            assert self.config.settings.start_ahead and (turn.step == "work" or turn.brief.cause == "needs")
            assert self.run.tasks[turn.task].counts.starts_ahead <= 2
            for id, _ in beneath:
                need = self.run.tasks[id].attempt
                assert not need.report.blocked and (need.check is None or need.check.passed)
            assert not any(self.snapshots[piece] for piece in beneath)

    def check_lease(self, lease):
        job, limits = lease.job, self.config.settings.limits
        assert all(
            other.job.seat != job.seat for other in self.leases.values() if other.id in self.state("supervisor").leases
        )
        if isinstance(job, jobs.Check) or job.by_hand:
            return
        if job.holds_a_slot:
            self.check_caps(job)
        costs = [event for event in self.events if isinstance(event, events.UsageReported)]
        for area, budget in (("", limits.budget_usd), (job.area, self.config.settings.area(job.area).budget_usd)):
            allowed = max([budget or 1e9, *(a.amount for a in self.approved("raise_budget") if a.area == area)])
            spent = round(sum(event.cost_usd for event in costs if area in ("", event.area)), 9)
            assert spent < allowed, "a turn starts although the budget is spent"
        assert self.tries[job.id] <= limits.max_retries
        if job.agent == "team-lead" and job.id not in self.seen:
            self.seen.add(job.id)
            self.lead_turns += 1
            assert self.lead_turns <= limits.hard_ceiling_rounds
        if job.writes:
            task = self.run.tasks[job.task]
            assert task.depth <= limits.max_depth and task.number <= limits.max_delegations
            assert task.counts.review_rounds < limits.max_review_rounds
            assert task.counts.direct_fixes <= limits.max_direct_fixes
            assert self.run.mode != "team" or self.approved("plan"), "work starts without an approved plan"

    def check_landing(self, order):
        accepted = {action.commit for action in self.approved("accept") if not action.task}
        assert order.tip in self.checked | accepted, "the check has not passed on this tree"
        pieces, before = self.commits[order.tip], self.commits[order.base]
        assert pieces[: len(before)] == before, "the user's commits are lost"
        tasks = [task for task, _ in pieces if task != "user"]
        assert len(tasks) == len(set(tasks)), "a task lands twice"
        settings = self.config.settings
        judges = {
            who for key in settings.gates for who in (["reviewer"] if key == "review" else settings.area(key).members)
        }
        for piece in pieces[len(before) :]:
            waived = {
                kind: any(self.commits[a.commit][-1] == piece for a in self.approved(kind) if a.task)
                for kind in ("accept", "protected_change")
            }
            assert judges <= self.reviewed[piece] or waived["accept"], f"{piece} lands unjudged"
            flaws = self.snapshots[piece]
            assert "markers" not in flaws and "secrets" not in flaws
            assert "protected" not in flaws or waived["protected_change"]
