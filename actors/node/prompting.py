"""Turns a turn's brief into its prompt, with what only the node knows: the diff, and what the conversation holds."""

from contextlib import AbstractContextManager

from ...backends.images import Image, read_image
from ...bus.jobs import Turn
from ...bus.work import RunConfig
from ...config import BackendSettings
from ...prompts.catalogue import role
from ...prompts.render import render
from ...workspace.attachments import laid_out, paths
from ...workspace.convention import recent_subjects, rules_file
from ...workspace.excerpts import excerpt
from ...workspace.git import Git
from ...workspace.worktree import Worktree
from .running import RunningJob
from .store import Conversation

DIFF_CHARACTERS = {"review": 120_000, "validate": 30_000}

_latest_subjects: dict[str, tuple[str, ...]] = {}


def compose(running: RunningJob, turn: Turn, worktree: Worktree, conversation: Conversation) -> str:
    config = running.lease.config
    settings = config.settings
    own = settings.agent(turn.agent, turn.role)
    hire = config.hires.get(turn.agent)
    most = DIFF_CHARACTERS.get(turn.step)
    git = Git(worktree.repo, worktree.env or {})
    brief = turn.brief.but(
        agent=turn.agent,
        role=turn.role,
        baseline=turn.brief.baseline or running.baseline,
        instructions=f"{role(settings, turn.role).instructions}\n\n{own.instructions}".strip(),
        personality=(hire and hire.personality) or own.personality,
        roster=tuple(each if each.description else role(settings, each.name) for each in turn.brief.roster),
        check=worktree.commands(running.tooling)[1],
        diff=excerpt(git, turn.base, turn.commit, most) if most and turn.base != turn.commit else "",
    )
    resumed = bool(conversation.memo and conversation.heard)
    if turn.step in ("work", "fix", "resolve") and not resumed:
        brief = brief.but(commits=_subjects(git, turn), commit_rules=rules_file(worktree.path))
    if attached := config.attached:
        starts_anew = not resumed or turn.template in ("worker-initial", "leader-create")
        brief = brief.but(attachments=paths(attached.names if starts_anew else attached.latest))
    told = resumed and conversation.heard == turn.id and bool(running.lease.error)
    parts = [] if told else [render(turn.template, brief, resumed=resumed, overrides=config.overrides)]
    if running.lease.error:
        parts.append(
            render("turn-retry", brief.but(feedback=running.lease.error), resumed=True, overrides=config.overrides)
        )
    return "\n".join(parts)


def attachments_at_hand(running: RunningJob, worktree: Worktree) -> AbstractContextManager[None]:
    return laid_out(Git(worktree.repo, running.env), running.lease.config.attached, worktree.path)


def pictures(running: RunningJob, worktree: Worktree, prompt: str) -> tuple[Image, ...]:
    """The attached pictures that this prompt names."""
    attached = running.lease.config.attached
    named = (path for path in paths(attached.names if attached else ()) if path in prompt)
    return tuple(filter(None, (read_image(worktree.path / path) for path in named)))


def _subjects(git: Git, turn: Turn) -> tuple[str, ...]:
    """Git is asked once for all the turns of a run."""
    if (subjects := _latest_subjects.get(turn.run)) is None:
        subjects = recent_subjects(git, turn.base or turn.commit)
        _latest_subjects.clear()
        _latest_subjects[turn.run] = subjects
    return subjects


def choose_model(config: RunConfig, turn: Turn, backend: BackendSettings) -> str:
    hire = config.hires.get(turn.agent)
    tiers = {"cheap": backend.cheap_model, "strong": backend.strong_model}
    by_complexity = tiers.get(turn.tier, "") if all(tiers.values()) else ""
    return (hire and hire.model) or config.settings.agent(turn.agent, turn.role).model or by_complexity or backend.model
