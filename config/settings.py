"""Every setting, default and limit."""

import functools
import re
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .checks import CheckSettings
from .forge import ForgeKind
from .notify import NotifySettings
from .sandbox import SandboxSettings
from .tables import Amount, Count, Name, Positive, Table, suggestion

BUILT_IN_BACKENDS = ("claude", "codex", "gemini", "opencode")


class Limits(Table):
    max_depth: Positive = Field(default=5, description="Hops in a chain of delegations; team lead to worker is 1.")
    max_delegations: Positive = Field(default=20, description="Assignments in a run; gates and fixes don't count.")
    budget_rounds: Positive = Field(default=7, description="Team lead turns, after which it may only wrap up.")
    hard_ceiling_rounds: Positive = Field(default=10, description="Team lead turns, after which the run waits.")
    max_review_rounds: Positive = Field(default=3, description="Failed reviews after which a task fails.")
    max_direct_fixes: Count = Field(default=1, description="Failed reviews that go straight back to the author.")
    max_retries: Count = Field(default=2, description="Repeats of a failed turn, check or unreadable verdict.")
    max_revisions: Positive = Field(default=5, description="Rounds of `revise` on one pull request.")
    poll_seconds: Amount = Field(default=60, description="Seconds between looks at the forge, with `--watch`.")
    leader_timeout: Amount = Field(default=180, description="Seconds of silence that end a lead's turn.")
    worker_timeout: Amount = Field(default=480, description="Seconds of silence that end any other turn.")
    turn_timeout: Amount = Field(default=3600, description="Seconds for any turn or check, silent or not.")
    outage_timeout: Amount = Field(default=3600, description="Seconds that a turn waits for a failing provider.")
    rate_limit_timeout: Amount = Field(
        default=21600, description="Seconds that a turn waits for a limit whose end the provider names."
    )
    max_file_bytes: Positive = Field(
        default=10_000_000, description="A larger new file is left out, unless in Git LFS."
    )
    budget_usd: Amount = Field(default=25.0, description="Dollars per run.")
    budget_tokens: Positive = Field(
        default=5_000_000, description="Tokens per run, cache reads aside, for turns that report no price."
    )


class BackendSettings(Table):
    command: tuple[str, ...] = Field(default=(), description="Any command: prompt on standard input, reply on output.")
    acp: tuple[str, ...] = Field(default=(), description="A command that speaks the Agent Client Protocol.")
    kind: Literal["claude", "codex", "gemini", "opencode"] | None = Field(
        default=None, description="The built-in program that this backend drives; default: the table's name."
    )
    program: str = Field(default="", description="Path of the built-in program, if it is not on PATH.")
    model: str = Field(default="", description="The model; default: the program's own.")
    cheap_model: str = Field(default="", description="With strong_model: the model for simple solo tasks.")
    strong_model: str = Field(default="", description="With cheap_model: the model for hard solo tasks.")
    fallback: Name | None = Field(default=None, description="The backend that takes over at a usage limit.")


class AgentSettings(Table):
    backend: Name | None = Field(default=None, description="The backend of this agent or role.")
    model: str = Field(default="", description="Its model.")
    description: str = Field(default="", description="What it is for. Giving one adds a role to the catalogue.")
    keywords: tuple[str, ...] = Field(default=(), description="Words that send a solo task to this role.")
    instructions: str = Field(default="", description="Added to its role's instructions.")
    personality: str = Field(default="", description="How it should write and behave.")
    auto_merge: bool | None = Field(default=None, description="false holds the landing of runs that it worked in.")


class AreaSettings(Table):
    lead: Name | None = Field(default=None, description="The area's lead; a new area needs one.")
    members: tuple[Name, ...] | None = Field(default=None, description="Its members; a new area needs some.")
    max_parallel: Positive = Field(default=2, description="Tasks at once under this lead.")
    budget_usd: Amount | None = Field(default=None, description="Dollars per run for this area.")
    budget_tokens: Positive | None = Field(default=None, description="Unpriced tokens per run for this area.")


class Area(BaseModel):
    """An area with its defaults filled in."""

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True, defer_build=True)

    key: str
    lead: str
    members: tuple[str, ...]
    max_parallel: int
    budget_usd: float | None
    budget_tokens: int | None


DEFAULT_AREAS: dict[str, tuple[str, tuple[str, ...]]] = {
    "team": ("team-lead", ()),
    "dev": ("dev-lead", ()),
    "qa": ("qa-lead", ("qa-tests", "qa-perf-security")),
    "infra": ("infra-lead", ("infra-ci", "infra-runtime")),
}


class Settings(Table):
    backend: Name | None = Field(default=None, description="The agent program; default: the first one installed.")
    check: str | None = Field(
        default=None, description='Shell command that must pass on what lands; default: detected; "" for none.'
    )
    setup: str | None = Field(default=None, description="Shell command that readies a worktree; default: detected.")
    teardown: str | None = Field(
        default=None, description="Shell command that undoes the set-up, before a worktree is removed."
    )
    allow: tuple[str, ...] = Field(default=(), description="Shell commands that agents may run without asking.")
    copy_files: tuple[str, ...] = Field(
        default=(), alias="copy", description="Ignored files copied into each worktree; never committed."
    )
    copy_to_nodes: bool = Field(default=False, description="Whether `copy` files go to other machines too.")
    gates: tuple[Name, ...] = Field(default=("review",), description='"review", or the key of an area; [] for none.')
    roles: tuple[Name, ...] | None = Field(default=None, description="Narrows the catalogue; default: all of it.")
    start_ahead: bool = Field(
        default=True, description="A task may start from needed work that is written and still being judged."
    )
    auto_merge: bool = Field(default=True, description="false stops each run before the user's branch.")
    forge: ForgeKind | None = Field(
        default=None, description="What serves the remote, where its host's name does not say."
    )
    checks: dict[Name, CheckSettings] = {}
    signoff: bool | None = Field(default=None, description="Adds your Signed-off-by; default: git's format.signOff.")
    backends: dict[Name, BackendSettings] = {}
    agents: dict[Name, AgentSettings] = {}
    areas: dict[Name, AreaSettings] = {}
    limits: Limits = Field(default_factory=Limits)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    # Its addresses hold tokens, so it stays out of the journal and of what nodes are sent.
    notify: NotifySettings = Field(default_factory=NotifySettings, exclude=True)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.checks and self.check is not None:
            raise ValueError("check and [checks.NAME] are both set. Move that command into a table of its own.")
        for name, backend in self.backends.items():
            ways = bool(backend.command) + bool(backend.acp) + bool(backend.kind)
            if ways > 1 or (not ways and name not in BUILT_IN_BACKENDS):
                raise ValueError(f"[backends.{name}] needs exactly one of command, acp and kind.")
        known = [*BUILT_IN_BACKENDS, *self.backends]
        fallbacks = (backend.fallback for backend in self.backends.values())
        for name in (self.backend, *fallbacks, *(agent.backend for agent in self.agents.values())):
            if name and name not in known:
                raise ValueError(f'unknown backend "{name}".{suggestion(name, known)}')
        for key, area in self.areas.items():
            if key not in DEFAULT_AREAS and not (area.lead and area.members):
                near = suggestion(key, list(DEFAULT_AREAS))
                raise ValueError(f"[areas.{key}] is a new area, so it needs a lead and members.{near}")
            if key == "review" or not re.fullmatch(r"[\w-]+", key):
                raise ValueError(f'"{key}" cannot be the key of an area. Use letters, digits and dashes.')
        areas = self.all_areas()
        seats = [name for area in areas.values() for name in (area.lead, *area.members)]
        if twice := next((name for name in seats if seats.count(name) > 1), None):
            raise ValueError(f'"{twice}" has more than one place in [areas]. An agent belongs to one area.')
        gates = ["review", *(key for key, area in areas.items() if area.members)]
        for gate in self.gates:
            if gate not in gates:
                raise ValueError(f'unknown gate "{gate}" in gates.{suggestion(gate, gates)}')
        if self.roles == ():
            raise ValueError("roles is empty. Name at least one role, or leave the key out for all of them.")
        return self

    @property
    def checks_nothing(self) -> bool:
        return self.check == ""

    @property
    def checking(self) -> object:
        """All that a check's result depends on."""
        return self.check, self.checks, self.setup, self.copy_files

    def area(self, key: str) -> Area:
        return _area(key, self.areas[key]) if key in self.areas else _usual_area(key)

    def all_areas(self) -> dict[str, Area]:
        return {key: self.area(key) for key in (*DEFAULT_AREAS, *self.areas)}

    def agent(self, name: str, role: str) -> AgentSettings:
        """The settings of one agent: its own table over its role's."""
        tables = [self.agents[key] for key in (role, name) if key in self.agents]
        return AgentSettings(**{k: v for table in tables for k, v in table.model_dump(exclude_defaults=True).items()})


@functools.lru_cache
def _usual_area(key: str) -> Area:
    return _area(key, AreaSettings())


def _area(key: str, given: AreaSettings) -> Area:
    lead, members = DEFAULT_AREAS.get(key, (f"{key}-lead", ()))
    return Area(
        key=key,
        lead=given.lead or lead,
        members=members if given.members is None else given.members,
        max_parallel=given.max_parallel,
        budget_usd=given.budget_usd,
        budget_tokens=given.budget_tokens,
    )
