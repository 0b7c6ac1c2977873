"""Follows a run to its end: shows its events, asks what needs asking, and stops it on Ctrl-C."""

import contextlib
import itertools
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator

from ..bus import events as e
from ..bus.waking_queue import WakingQueue
from ..bus.work import Action
from ..client import Client, Following, RunFlags
from ..errors import CallboardError
from .comparing import side_by_side
from .keyboard import Keyboard
from .offers import offer_lines
from .output import field, note, paragraph, show
from .questions import INLINE, Answer, Question, about_action, about_wait
from .reports import plan_report, standing_of, summary_report, unchanged_report
from .screens import JsonScreen, Screen

EXIT_CODES = {"landed": 0, "ready": 0, "answered": 0, "undone": 0, "failed": 1, "waiting": 3, "stopped": 130}
FRAME_SECONDS = 0.1
PRELOAD_SECONDS = 0.25

News = tuple[Following, e.Event] | CallboardError | None
"""An event, the loss of the hub, or only a nudge."""


def _screen(json: bool, plans: bool) -> Screen:
    if json:
        return JsonScreen()
    if not sys.stdout.isatty() or os.environ.get("TERM") in ("dumb", "unknown"):
        return Screen(plans)
    from .live import LiveScreen

    return LiveScreen(plans)


class Follower:
    """With `asks`, a person is at the terminal. With `local`, the repository is at hand. With `advises`,
    the summary ends in what to do next.
    """

    def __init__(
        self, client: Client, flags: RunFlags, *, json: bool, asks: bool, local: bool = True, advises: bool = True
    ) -> None:
        self._client = client
        self._json = json
        self._asks = asks
        self._local = local
        self._advises = advises
        self._yes = flags.get("yes", False)
        # A run keeps its other flags by itself.
        self._flags: RunFlags = {
            "skip_permissions": flags.get("skip_permissions", False),
            "no_sandbox": flags.get("no_sandbox", False),
        }
        self._inbox: WakingQueue[News] = WakingQueue()
        self._questions: list[Question] = []
        self._keyboard: Keyboard | None = None
        self._finished: e.RunFinished | None = None
        self._drafts: dict[str, str] = {}
        self._seen = 0
        self._steps: set[str] = set()
        self._interrupted = False
        self._stopping = False
        self._taken_up = False
        self._plan_approved = False
        self._plan_shown = False
        self._question_shown = False
        self._reason_shown = False

    def follow(self, order: Callable[[Client], Following]) -> int:
        """Returns the exit code."""
        with self._signals(), contextlib.ExitStack() as stack:
            self._listen(order(self._client))
            self._screen = _screen(self._json, plans=self._yes)
            stack.callback(self._screen.close)
            self._preload()
            if self._asks:
                self._keyboard = stack.enter_context(Keyboard(echoes=not self._screen.redraws))
            while not self._finished or self._questions:
                self._step()
        self._conclude(self._finished)
        waits = self._finished.outcome == "waiting"
        return EXIT_CODES["stopped" if self._interrupted and waits else self._finished.outcome]

    @property
    def run(self) -> str:
        return self._following.run

    @contextlib.contextmanager
    def _signals(self) -> Generator[None]:
        def interrupt(*_: object) -> None:
            self._interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._inbox.put(None)

        def wake(*_: object) -> None:
            if self._keyboard:
                self._keyboard.take_over()

        handlers = {signal.SIGINT: interrupt, signal.SIGTERM: interrupt, signal.SIGCONT: wake}
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _in_background(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except CallboardError as error:
                self._inbox.put(error)

        threading.Thread(target=guarded, daemon=True).start()

    def _preload(self) -> None:
        """Loads what the summary needs once the agents are at work, and not while the user waits for it."""

        def load() -> None:
            time.sleep(PRELOAD_SECONDS)
            self._client.project.warm()
            with contextlib.suppress(CallboardError):
                self._client.status(self._following.run)

        if self._local and not self._json:
            self._in_background(load)

    def _listen(self, following: Following) -> None:
        def pump() -> None:
            for event in following:
                self._inbox.put((following, event))

        self._following = following
        self._finished = None
        self._taken_up = False
        self._plan_approved = False
        self._plan_shown = False
        self._question_shown = False
        self._reason_shown = False
        self._in_background(pump)

    def _step(self) -> None:
        question = self._questions[0] if self._questions else None
        keys = self._keyboard if question else None
        self._screen.draw(question, keys.typed if keys else "")
        sources = [self._inbox.fileno(), *([keys.fileno()] if keys else [])]
        patience = FRAME_SECONDS if self._screen.redraws and not self._finished else None
        ready, _, _ = select.select(sources, [], [], patience)
        if question and keys and keys.fileno() in ready:
            self._read(question, keys)
        for news in self._inbox.take() if self._inbox.fileno() in ready else ():
            if isinstance(news, CallboardError):
                raise news
            if news and news[0] is self._following:
                self._hear(news[1])
        if self._interrupted:
            self._stop()
        if self._keyboard and self._questions and self._questions[0] is not question:
            self._keyboard.clear()

    def _stop(self) -> None:
        self._asks = False
        self._questions.clear()
        # A stop that came before the run had taken up our order would find nothing to stop.
        if self._taken_up and not self._stopping and not self._finished:
            self._stopping = True
            self._screen.print([[("Stopping the agents and keeping their work…", "yellow")]])
            self._in_background(lambda: self._client.stop(self._following.run))

    def _hear(self, event: e.Event) -> None:
        if isinstance(event, e.RunResumed) and not self._json:
            self._catch_up(event)
        self._seen = event.seq
        self._taken_up = True
        if isinstance(event, e.ApprovalNeeded) and event.flag and not self._json:  # it needs nobody
            return
        if self._json or not isinstance(event, e.ApprovalNeeded) or event.id in [each.id for each in self._pending()]:
            self._screen.event(event)
        match event:
            case e.RunFinished():
                self._finish(event)
            case e.ApprovalNeeded() | e.RunResumed() if self._asks:
                now = (*INLINE, "plan") if isinstance(event, e.ApprovalNeeded) else INLINE
                asked = {question.action.id for question in self._questions if question.action}
                for action in self._pending():
                    if action.type in now and action.id not in asked:
                        self._ask(about_action(action))
            case e.ApprovalDecided() | e.ApprovalExpired():
                self._questions = [q for q in self._questions if not (q.action and q.action.id == event.id)]
            case e.TeamChat(kind="status", to="user") if self._asks and not self._questions:
                self._ask_for_the_lead(event.agent)
            case e.AgentStatus():
                self._steps.add(event.step)
                if event.step == "plan" and event.status == "working":  # its question was answered elsewhere
                    self._question_shown = False
                    self._questions = [q for q in self._questions if q.action]
            case e.TeamPhase(phase="execute"):
                self._preload()  # the run now has tasks, whose models are built on first use
                self._plan_approved = False
            case _:
                pass

    def _ask_for_the_lead(self, lead: str) -> None:
        """The run rests only once the base is checked, which the user need not wait for."""
        view = self._client.status(self.run)
        if view.question and not view.tasks:
            self._screen.print([[], *paragraph(f"{lead} asks: {view.question}", "yellow")])
            self._question_shown = True
            self._ask(about_wait(view, ()))

    def _catch_up(self, resumed: e.RunResumed) -> None:
        """What came before it was first followed only fills the board. What came during a wait is told."""
        told = e.EVENTS.keys() - {"log:append", "agent:activity"}
        stored = self._client.events(resumed.run, types=told, after=self._seen)
        earlier = itertools.takewhile(lambda event: event.seq < resumed.seq, stored)
        if not self._seen:
            self._screen.recall(earlier)
            return
        for event in earlier:
            self._screen.event(event)

    def _pending(self) -> list[Action]:
        return [action for action in self._client.approvals() if action.run == self._following.run]

    def _finish(self, event: e.RunFinished) -> None:
        self._finished = event
        waits = event.outcome == "waiting" and not self._interrupted
        asked = self._question_shown and event.cause is not None and event.cause.kind == "question"
        self._reason_shown = asked
        self._questions = [q for q in self._questions if waits and (q.action.type == "plan" if q.action else asked)]
        if waits and self._plan_approved:  # the approval and the wait crossed
            self._go_on()
        elif waits and self._asks and not self._questions:
            view = self._client.status(event.run)
            question = about_wait(view, self._pending())
            if not question.action:
                self._screen.print([[], *paragraph(event.reason, "yellow")])
                self._reason_shown = True
            self._ask(question)
        elif event.outcome == "failed" and self._asks and not self._interrupted:
            for action in self._pending():
                if action.type == "accept":
                    self._ask(about_action(action))

    def _ask(self, question: Question) -> None:
        if question.action and question.action.type == "plan":
            view = self._client.status(self.run)
            self._screen.print(plan_report(view, standing_of(self._client, view, self._local)))
            self._plan_shown = True
        if question.action and question.action.outputs:
            self._screen.print(side_by_side(*question.action.outputs))
        self._questions.append(question)

    def _read(self, question: Question, keys: Keyboard) -> None:
        try:
            if (typed := keys.read()) is None:
                return
            answer = question.meaning(typed)
        except EOFError:
            typed = ""
            answer = "leave"
        if answer is None:
            self._questions[0] = question._replace()  # a new object, so that it is asked again
            return
        if answer == "edit" and not (question.action and self._approve_edited(question.action, keys)):
            self._questions[0] = question._replace()
            return
        self._questions.remove(question)
        try:
            self._act(answer, typed, question.action)
        except CallboardError as error:
            # Such as an action that was decided elsewhere, or settings that are still wrong.
            self._screen.print(paragraph(str(error), "red"))
            if self._finished:
                self._finish(self._finished)

    def _approve_edited(self, action: Action, keys: Keyboard) -> bool:
        """An edit that cannot be used is kept for the next try."""
        from .editing import edit, plan_file

        proposed = plan_file(self._client.status(action.run).proposal)
        self._screen.close()
        try:
            with keys.lent():
                edited = edit(self._drafts.get(action.id, proposed), self._client.env)
            if edited is None or edited == proposed:
                self._drafts.pop(action.id, None)
                return False
            self._drafts[action.id] = edited
            self._client.approve(action.id, plan=edited)
            return True
        except CallboardError as error:
            self._screen.print(paragraph(str(error), "red"))
            return False
        finally:
            self._screen.reopen()

    def _act(self, answer: Answer, typed: str, action: Action | None) -> None:
        if answer == "leave":
            self._asks = self._asks and action is not None and action.type in INLINE
        elif answer == "say":
            self._screen.print([*paragraph(typed, lead=[("You: ", "bold")]), []])
            self._listen(self._client.say(typed, run=self._following.run, **self._flags))
        elif action and action.type == "accept" and self._finished and self._finished.outcome == "failed":
            self._accept(action, answer == "approve")
        elif action:
            if answer == "deny":
                self._client.deny(action.id)
            elif answer != "edit":
                self._client.approve(action.id, always=answer == "always")
            self._plan_approved = action.type == "plan"
            if self._finished and (more := about_wait(self._client.status(action.run), self._pending())).action:
                self._ask(more)
            elif self._finished:
                self._go_on()
        else:
            self._go_on()

    def _accept(self, action: Action, approved: bool) -> None:
        if approved:
            self._client.approve(action.id)
        else:
            self._client.deny(action.id)
        offers = self._client.status(action.run).offers
        accepted = any(offer.order == "go_on" for offer in offers)
        if self._questions or not self._asks:
            return
        if accepted or self._client.status(action.run).outcome == "waiting":
            self._go_on()

    def _go_on(self) -> None:
        self._listen(self._client.resume(self._following.run, retry=False, **self._flags))

    def _conclude(self, finished: e.RunFinished) -> None:
        reason = finished.reason if finished.outcome in ("waiting", "failed") and not self._reason_shown else ""
        if self._json:
            if reason:
                note(reason)
                show(offer_lines(finished.offers), sys.stderr)
            return
        view = self._client.status(finished.run)
        files = self._client.project.changes(view.run) if self._local and view.tasks else ()
        standing = standing_of(self._client, view, self._local)
        plan = plan_report(view, standing)[:-1] if view.proposal and not self._plan_shown else []
        only_talked = self._steps == {"chat"} and not view.proposal and not self._plan_shown
        self._screen.print(unchanged_report(view) if only_talked else [*plan, *summary_report(view, files)])
        if reason:
            show(field("Reason", reason, "yellow"), sys.stderr)
        if self._advises:
            show(offer_lines(standing.offers), sys.stderr if reason else sys.stdout)
