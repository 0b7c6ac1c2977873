"""What a client can do only with the repository at hand: diffs, logs, settings, memory, prompts and cleaning."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..bus.events import LogAppend
from ..bus.requests import ForgetLessons, Ok
from ..bus.views import RunView, TaskView
from ..bus.work import Action, Hire, Role
from ..config import BUILT_IN_BACKENDS, PROMPTS_FOLDER, Settings, load_settings, suggestion
from ..errors import BadInput, CallboardError
from ..launch import Launcher
from ..places import log_path
from ..text import headline
from .authority import refuse_agents
from .connection import Connection, read_journal
from .queries import Queries
from .starter import create_file, write_starter

if TYPE_CHECKING:
    from ..backends.doctor import Finding
    from ..prompts.lessons import Memories
    from ..rules.routing.picking import Pick
    from ..workspace.git import Git
    from ..workspace.history import FileChange, History
    from ..workspace.pool import Cleaned, Pool
    from ..workspace.undoing import Commit, LastLanding
    from .preview import OpenPreview

COLOURS = ("red", "orange", "yellow", "green", "teal", "cyan", "blue", "purple", "magenta", "pink", "brown", "grey")
ALL_RUNS = 1_000_000
ELSEWHERE = "[This agent's log is not on this machine. What follows is from its events, which may be a sample.]\n"
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
_AT_WORK = ("working", "checking", "ahead", "reviewing", "passed", "merging")


class Prompt(NamedTuple):
    name: str
    overridden: bool


class Project:
    def __init__(self, queries: Queries, connection: Connection, launcher: Launcher, env: Mapping[str, str]) -> None:
        self._queries = queries
        self._connection = connection
        self._launcher = launcher
        self._places = launcher.places
        self._env = env
        self.root = launcher.places.root

    def settings(self) -> Settings:
        return load_settings(self.root, self._env)

    # Work

    def with_worktrees(self, view: RunView) -> RunView:
        """Fills in each task's `worktree`."""
        from .locating import locate

        return locate(view, self._places)

    def diff(self, run_or_agent: str = "") -> str:
        """The work that has passed and not landed, of a run or of an agent; or what an action would let in."""
        name = run_or_agent.strip().lower()
        try:
            view = self._queries.status(name)
        except BadInput:
            if not name:
                raise
            if action := next((each for each in self._queries.approvals(all=True) if each.id == name), None):
                return self.action_diff(action)
            return self._diffs(self._commits_of(name))
        return self._history.diff(view.base, self._tip(view)) or self._diffs(_queued(view.tasks))

    def _diffs(self, commits: Iterable[str]) -> str:
        return "".join(self._history.diff(f"{commit}^", commit) for commit in commits)

    def _tip(self, view: RunView) -> str:
        """The run hears of a person's commits on its branch only when it goes on, and then lands them too."""
        from ..workspace.run_branch import RunBranch

        return RunBranch(self._git, view.run, view.branch).moved_by_hand() or view.tip

    def warm(self) -> None:
        """Loads what `changes` needs, which takes longer than its work."""
        from ..actors.hub import landings
        from ..workspace.git import warm

        _ = self._history, landings
        warm()

    def changes(self, run: str = "") -> tuple["FileChange", ...]:
        """The files of the run's unlanded work, or else of its last landing."""
        view = self._queries.status(run)
        ends = (view.base, view.tip) if view.base != view.tip else view.landed
        return self._history.files(*ends) if ends else ()

    def landed_diff(self, run: str = "") -> str:
        landed = self._queries.status(run).landed
        return self._history.diff(*landed) if landed else ""

    def action_diff(self, action: Action) -> str:
        """The change that an `accept` or a `protected_change` would let in."""
        if not action.commit:
            return ""
        base = f"{action.commit}^" if action.task else self._queries.status(action.run).base
        return self._history.diff(base, action.commit)

    def last_landing(self) -> tuple["Commit", ...]:
        """What `undo` would take back, newest first."""
        return self._last_landing().commits

    def can_undo(self, landing: str) -> bool:
        """Whether the landing with this tip is what `undo` would take back."""
        try:
            record = self._last_landing().record
        except CallboardError:
            return False
        return record is not None and record.tip == landing

    def _last_landing(self) -> "LastLanding":
        from ..actors.hub.landings import undoing

        with read_journal(self._places) as reader:
            return undoing(reader, self.root, self._env).last_landing()

    def expected_check(self) -> str:
        """The check, as far as the user's checkout tells. A run detects it in its own worktree."""
        from ..detection import detect

        return detect(self.root, self.settings()).check

    def preview(self, run: str = "", *, no_sandbox: bool = False) -> "OpenPreview":
        """How the work that passed can be seen: `.preview` says, and `.serve()` does it. Close it afterwards."""
        from ..workspace.previews import choose
        from .preview import OpenPreview

        view = self._queries.status(run)
        commit = view.tip if view.base != view.tip else view.landed and view.landed[1]
        if not commit:
            raise CallboardError(f"Run {view.run} has no work that passed, so there is nothing to preview.")
        reports = [*(task.report for task in reversed(view.tasks) if task.state == "merged"), view.report]
        changed = [file.path for file in self.changes(view.run) if file.status != "deleted"]
        showing = OpenPreview(self._places, self._env, self.settings(), commit, no_sandbox=no_sandbox)
        showing.preview = choose(reports, changed, showing.folder)
        return showing

    def _commits_of(self, agent: str) -> list[str]:
        """The agent's unlanded commits in the latest run that has any, oldest first."""
        seen = {hire.name for hire in self._queries.team().hires}
        for view in self._runs():
            seen.update(task.agent for task in view.tasks if task.agent)
            own = [task for task in view.tasks if task.agent == agent]
            if view.outcome is None and any(task.state in _AT_WORK for task in own):
                raise CallboardError(
                    f"{agent} is at work in run {view.run}. Wait for it, or stop it.",
                    f"`callboard stop {view.run}` does that.",
                )
            if own and view.base != view.tip:
                unlanded = self._git("rev-list", "--reverse", f"{view.base}..{view.tip}", "--").split()
                if commits := [commit for commit in unlanded if any(task.commit == commit for task in own)]:
                    return commits
        if agent not in seen:
            raise BadInput(
                f'There is no run or agent "{agent}".', "`callboard history` and `callboard status` name them."
            )
        return []

    def _runs(self) -> Iterator[RunView]:
        return (self._queries.status(line.run) for line in self._queries.history(ALL_RUNS))

    def logs(self, agent: str, run: str = "", follow: bool = False) -> Iterator[str]:
        """An agent's prompts and output, in pieces. With `follow`, until the run has finished."""
        agent = agent.strip().lower()
        after = self._queries.team().seq
        view = self._queries.status(run)
        path = log_path(self._places.node, view.run, agent)
        follow = follow and view.outcome is None
        if not path.exists() and not follow:
            self._require_agent(view, agent)
        place = 0
        # Any event of the agent may mean that its file has grown. An event is never ahead of the file.
        nudges = self._queries.events(view.run, follow=True, after=after) if follow else ()
        for event in itertools.chain([None], nudges):
            if event and event.agent not in (agent, ""):
                continue
            if path.exists():
                with path.open(encoding="utf-8", errors="replace", newline="") as file:
                    file.seek(place)
                    yield from iter(lambda: file.read(1 << 16), "")
                    place = file.tell()
            elif not follow or isinstance(event, LogAppend):
                yield ELSEWHERE
                lines = self._queries.events(view.run, follow=follow, types=["log:append"])
                yield from (line.text for line in lines if isinstance(line, LogAppend) and line.agent == agent)
                return
        if not path.exists():
            self._require_agent(view, agent)

    def _require_agent(self, view: RunView, agent: str) -> None:
        known = sorted({event.agent for event in self._queries.events(view.run, types=["agent:status"])})
        if agent not in known:
            hint = suggestion(agent, known) if known else " No agent has started in it."
            raise BadInput(f'No agent "{agent}" has had a turn in run {view.run}.{hint}')

    # The team

    def roles(self) -> tuple[Role, ...]:
        from ..prompts import catalogue

        return catalogue.roles(self.settings())

    def route(self, tasks: Iterable[str]) -> list["Pick"]:
        from ..prompts import catalogue
        from ..rules.routing.picking import pick

        settings = self.settings()
        roles = catalogue.roles(settings)
        vocabulary = catalogue.vocabulary(settings)
        return [pick(task, roles, vocabulary) for task in tasks]

    def vetted(self, hire: Hire) -> Hire:
        """The named agent as it will be kept, or BadInput."""
        from ..prompts import catalogue
        from ..rules.routing.picking import closest

        settings = self.settings()
        name = hire.name.strip().lower()
        colour = hire.colour.strip().lower()
        if len(name) > 40 or not _NAME.fullmatch(name):
            raise BadInput(
                f'"{headline(name)}" cannot be a name. Use up to 40 letters, digits and dashes, as in "ada".'
            )
        taken = {role.name for role in catalogue.roles(settings.model_copy(update={"roles": None}))}
        taken.update(seat for area in settings.all_areas().values() for seat in (area.lead, *area.members))
        taken.update(("reviewer", "architect", "user"))
        # backend-dev-2 and dev-api are names that runs give out.
        if name in taken or re.sub(r"-\d+$", "", name) in taken or name.startswith("dev-"):
            raise BadInput(f'"{name}" is kept for a role, a lead or a member of an area. Choose another name.')
        roles = [role.name for role in catalogue.roles(settings)]
        if not (role := closest(hire.role.strip(), roles)):
            raise BadInput(f'There is no role "{headline(hire.role)}".{suggestion(hire.role.lower(), roles)}')
        backend = (hire.backend or "").strip().lower()
        backends = [*BUILT_IN_BACKENDS, *settings.backends]
        if backend and backend not in backends:
            raise BadInput(f'There is no backend "{headline(backend)}".{suggestion(backend, backends)}')
        if colour and colour not in COLOURS and not re.fullmatch(r"#([0-9a-f]{3}){1,2}", colour):
            raise BadInput(f'"{headline(colour)}" is no colour. Give one such as #3b82f6, or {", ".join(COLOURS)}.')
        return hire.but(name=name, role=role, backend=backend or None, colour=colour)

    def dismiss(self, name: str) -> tuple[str, ...]:
        """Removes a fired agent's worktree, and returns the refs that hold its unlanded work."""
        cleaned = self._pool.clean(self._env, only=f"hired/{name}", idle=True)
        runs = (view for view in self._runs() if view.base != view.tip)
        branches = [view.branch for view in runs if any(task.agent == name for task in view.tasks)]
        saved = (place for each in cleaned for place in (each.saved_ref, each.saved_files) if place)
        return (*saved, *(f"refs/heads/{name}" for name in branches))

    def clean(self) -> list["Cleaned"]:
        """Removes the worktrees that no live run or named agent holds. Unlanded work is saved under a ref first."""
        from ..sandbox.confinement import cache_folder
        from ..workspace.stacking import Stacker
        from .preview import preview_pool

        keep = [f"{line.run}/" for line in self._queries.history(ALL_RUNS) if line.outcome is None]
        cache = cache_folder(self._places.home, self.root)
        shared = self._pool.clean_shared(cache, in_use=bool(keep))
        keep += [f"hired/{hire.name}" for hire in self._queries.team().hires]
        folder = self._places.folder
        stacker = Stacker(self.root, self._env, folder / "scratch", folder / "processes", self._places.worktrees)
        copies = [*stacker.clean(), *preview_pool(self._places).clean(self._env, save=False)]
        return [*self._pool.clean(self._env, keep), *copies, *shared]

    # Memory, prompts and settings

    def memory(self) -> "Memories":
        from ..prompts.memory import Memory

        return Memory(self._places.home).show()

    def clear_memory(self) -> None:
        from ..prompts.memory import Memory

        Memory(self._places.home).clear()
        if self._places.hub_pid() is not None:
            self._connection.ask(ForgetLessons(), Ok)
        for places in self._places.others_with_a_hub():
            # A hub of another release refuses, and its runs keep their lessons until they end.
            with suppress(CallboardError), closing(Connection(Launcher(places, self._env), None, False)) as other:
                other.ask(ForgetLessons(), Ok)

    def prompts(self) -> list[Prompt]:
        from ..prompts import render

        overrides = render.load_overrides(self.root)
        return [Prompt(name, name in overrides) for name in render.names()]

    def prompt(self, name: str) -> str:
        """The text of a built-in template."""
        from ..prompts import render

        return render.source(name.strip().lower())

    def export_prompts(self, names: Sequence[str] = ()) -> dict[Path, bool]:
        """Copies built-in templates, by default all, to where they override. Says of each file whether it is new."""
        from ..prompts import render

        sources = {name: render.source(name) for name in [name.strip().lower() for name in names] or render.names()}
        folder = self.root / PROMPTS_FOLDER
        present = {path.name.partition(".")[0].lower(): path for path in folder.glob("*") if path.name[-1] != "~"}
        paths = {name: present.get(name, folder / f"{name}{render.SUFFIX}") for name in sources}
        return {paths[name]: create_file(paths[name], text) for name, text in sources.items()}

    def set_area(self, key: str, **values: float | None) -> Settings:
        """Writes settings of an area, such as `max_parallel` and `budget_usd`. None removes one."""
        from ..config.editing import edit_settings

        if key not in (known := list(self.settings().all_areas())):
            raise BadInput(f'There is no area "{headline(key)}".{suggestion(key, known)}')
        refuse_agents(self._env, self._launcher)
        for setting, value in values.items():
            edit_settings(self.root, ("areas", key, setting), value, self._env)
        return self.settings()

    def set_budget(self, usd: float | None) -> Settings:
        """Writes the budget of each run. None goes back to the default."""
        from ..config.editing import edit_settings

        refuse_agents(self._env, self._launcher)
        edit_settings(self.root, ("limits", "budget_usd"), usd, self._env)
        return self.settings()

    def init(self) -> dict[str, str]:
        """Writes a settings file, and returns the backend, set-up and check that were detected. Never overwrites."""
        return write_starter(self.root, self._env)

    def doctor(self) -> list["Finding"]:
        from .doctor import examine

        return examine(self._env, self.root)

    @cached_property
    def _git(self) -> "Git":
        from ..workspace.git import Git

        return Git(self.root, self._env, "quiet")

    @cached_property
    def _history(self) -> "History":
        from ..workspace.history import History

        return History(self.root, self._env, self._places.folder / "scratch")

    @property
    def _pool(self) -> "Pool":
        from ..workspace.pool import Pool

        self._places.make()
        node = self._places.node
        return Pool(self.root, node / "worktrees", node / "processes", self._places.worktrees)


def _queued(tasks: Iterable[TaskView]) -> list[str]:
    """Work that has passed is off the run branch while that is built again on the user's new commits."""
    return [task.commit for task in tasks if task.state == "passed" and not task.blocked_by]
