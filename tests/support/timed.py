"""The simulated world with a virtual clock, in which turns and checks take a given time and nothing else goes wrong.

It counts how long a plan takes, how often the check runs and how many turns are paid for. Its node treats checks as a
real one does: a tree that has passed is not run again, and a failure that blames someone is repeated alone.
"""

import heapq
import itertools
import random
from collections import Counter
from dataclasses import dataclass

from callboard.bus import jobs, messages
from callboard.bus.checks import CheckResult, Evidence
from callboard.bus.work import Flags, ModuleMap, Role, RunConfig, Usage
from callboard.config import Settings
from support.simulation import RUN, World

GIT_SECONDS = 0.01
TURN_SECONDS = 0.08
"""What a turn takes beside its model."""


@dataclass(frozen=True)
class Workload:
    needs: tuple[tuple[int, ...], ...]
    """For each task, the earlier ones that it needs. They are named t0, t1 and so on."""
    cap: int = 2
    work: float = 4
    fix: float = 4
    review: float = 2
    validation: float = 2
    check: float = 4
    spread: float = 0
    """Each turn is up to this many times longer or shorter, less one."""
    rejected: frozenset[tuple[str, int]] = frozenset()
    """The reviews that fail, by task and number."""
    broken: frozenset[tuple[str, int]] = frozenset()
    """The turns whose work fails the check, by task and number."""
    clashes: frozenset[frozenset[str]] = frozenset()
    """The pairs of tasks that conflict, unless one was written on top of the other."""
    cores: int = 8
    names_tests: bool = False
    """A task's evidence then takes a result for the commit beneath it."""
    seed: int = 0


class TimedWorld(World):
    def __init__(self, workload):
        self.workload = workload
        super().__init__(workload.seed)
        self.trouble = 0
        self.began = self.now
        self.agenda = []
        self.order = itertools.count()
        self.turns = Counter()
        self.broken = set()
        self.failed = set()
        self.working_out = set()
        self.running = set()
        self.alone = set()
        self.waiting = []
        self.processes = {}
        self.checks = 0
        self.timeline = []
        """The start, the length and the name of each turn and each run of the check."""
        self.told = []
        """The events, each with its time."""

    def _config(self):
        limits = {"max_delegations": 100, "max_review_rounds": 9, "max_direct_fixes": 9, "max_retries": 9}
        areas = {"team": {"max_parallel": self.workload.cap}}
        settings = Settings.model_validate({"check": "check", "limits": limits, "areas": areas})
        return RunConfig(settings=settings, flags=Flags(yes=True), roles=(Role(name="dev"),))

    @property
    def seconds(self):
        return self.now - self.began

    def land(self):
        self.follow_the_plan()
        assert self.run.outcome == "landed", [(task.id, task.state) for task in self.run.tasks.values()]
        return self

    def follow_the_plan(self):
        tasks = [
            {"id": f"t{number}", "agent": "dev", "task": "Do it", "needs": [f"t{need}" for need in needs]}
            for number, needs in enumerate(self.workload.needs)
        ]
        about = {"ticket": "t", "request": "Build it", "branch": "main", "base": "c0", "run_branch": "r"}
        delegation = messages.Delegation.model_validate({"tasks": tasks})
        begin = messages.Begin(config=self.config, mode="file", delegation=delegation, modules=ModuleMap(), **about)
        self.grant()
        self.send(f"run/{RUN}", begin.but(sure=True))
        while self.settle() and not self.run.outcome:
            self.now, _, process = heapq.heappop(self.agenda)
            self.proceed(process)

    def settle(self):
        """Does all that takes no time. Returns whether anything is left to wait for."""
        while True:
            if address := next((to for to, letters in self.mail.items() if letters), None):
                self.deliver(self.step(address))
                self.check_agents(address)
            elif ready := next((each for each in self.waiting if each[0]()), None):
                self.waiting.remove(ready)
                self.proceed(ready[1])
            else:
                return bool(self.agenda)

    def proceed(self, process):
        """A process yields the seconds that it takes, or the condition that it waits for."""
        wait = next(process, None)
        if callable(wait):
            self.waiting.append((wait, process))
        elif wait is not None:
            heapq.heappush(self.agenda, (self.now + wait, next(self.order), process))

    def deliver(self, posts):
        self.told += [(self.seconds, message) for to, message in posts if to == "events"]
        for to, message in posts:
            if to == "repository":
                self.proceed(self.later(GIT_SECONDS, self.git, message))
            elif isinstance(message, messages.Reminder):
                self.proceed(self.later(message.seconds, self.send, to, message))
            elif isinstance(message, jobs.Cancel) and message.lease in self.leases:
                self.processes[message.lease].close()
                self.end(message.lease, jobs.Result(fault="cancelled"))
            else:
                super().deliver([(to, message)])
        for id in [id for id in self.leases if id not in self.processes]:
            job = self.leases[id].job
            self.processes[id] = self.judge(id, job) if isinstance(job, jobs.Check) else self.turn(id, job)
            self.proceed(self.processes[id])

    def later(self, seconds, call, *arguments):
        yield seconds
        call(*arguments)

    def end(self, lease, result):
        del self.leases[lease]
        self.send("supervisor", jobs.Finished(node="local", lease=lease, result=result))

    def turn(self, lease, turn):
        workload = self.workload
        kind = "write" if turn.writes else turn.step
        self.turns[kind, turn.task] += 1
        number = self.turns[kind, turn.task]
        usual = {"work": workload.work, "review": workload.review, "validate": workload.validation}
        luck = random.Random(repr((workload.seed, kind, turn.task, number))).uniform(-1, 1)
        seconds = usual.get(turn.step, workload.fix) * (1 + workload.spread) ** luck + TURN_SECONDS
        self.timeline.append((self.seconds, seconds, f"{turn.step} {turn.task} {turn.brief.cause}"))
        yield seconds
        change = self.work(turn) if turn.writes else None
        text = "Done."
        if change and (turn.task, number) in workload.broken:
            self.broken.add(self.commits[change.commit][-1])
        elif turn.step == "review" and (turn.task, number) in workload.rejected:
            text = "VERDICT: FAIL\n1. wrong"
        elif turn.step == "review":
            self.reviewed[self.commits[turn.commit][-1]].add(turn.role)
            text = "VERDICT: PASS"
        self.end(lease, jobs.Result(text=text, usage=Usage(cost_usd=0.01), change=change))

    def conflicts(self, work, onto):
        new = {task for task, _ in self.commits[onto]} - {task for task, _ in self.commits[work.base]}
        return any({work.task, task} in self.workload.clashes for task in new)

    def files(self, commit):
        """The same work in any order is the same tree."""
        return frozenset(self.commits[commit])

    def has_passed(self, commit):
        return any(self.files(each) == self.files(commit) for each in self.checked)

    def judge(self, lease, job):
        yield GIT_SECONDS
        ran = yield from self.work_out(lease, job.commit, job.scope)
        passed = self.has_passed(job.commit)
        if passed:
            self.checked.add(job.commit)
        elif not job.parts and self.files(job.commit) not in self.failed:
            yield from self.run_check(lease, job.commit, "again", alone=True)
            self.failed.add(self.files(job.commit))
        if passed and job.scope == "task" and self.workload.names_tests and self.files(job.since) not in self.failed:
            yield from self.work_out(lease, job.since, "beneath")
        check = CheckResult(
            passed=passed,
            command="check",
            seconds=self.workload.check if ran else 0,
            names_tests=self.workload.names_tests,
            evidence=Evidence(added=(job.task,)),
            evidence_by_task={part.task: Evidence(added=(part.task,)) for part in job.parts if passed},
        )
        self.end(lease, jobs.Result(check=check))

    def work_out(self, lease, commit, why):
        files = self.files(commit)
        yield lambda: files not in self.working_out
        if self.has_passed(commit):
            return False
        self.working_out.add(files)
        try:
            yield from self.run_check(lease, commit, why)
        finally:
            self.working_out.remove(files)
        return True

    def run_check(self, lease, commit, why, alone=False):
        try:
            if alone:
                self.alone.add(lease)
            yield lambda: not self.running if alone else not self.alone and len(self.running) < self.workload.cores
            self.running.add(lease)
            self.checks += 1
            pieces = " ".join(task for task, _ in self.commits[commit])
            self.timeline.append((self.seconds, self.workload.check, f"check ({why}) {pieces}"))
            yield self.workload.check
        finally:
            self.alone.discard(lease)
            self.running.discard(lease)
        if self.broken.isdisjoint(self.commits[commit]):
            self.checked.add(commit)
