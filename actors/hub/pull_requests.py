"""One run's pull request, as its forge and its remote have it."""

import re
from collections.abc import Iterator, Mapping

from ...bus.forge import PullRequest, Thread
from ...bus.messages import Land, Landed
from ...bus.pull_requests import News, Remark
from ...errors import BadInput
from ...forges.api import Patience
from ...forges.catalogue import find_hosting
from ...forges.protocol import ForgeError, Proposal, Unavailable
from ...places import Places
from ...rules.run import pull_request as texts
from ...rules.run.revising import awaits_review
from ...rules.run.state import Run
from ...text import redact, secret_values
from ...workspace.pull_request import OutOfReach, RemoteBranch

MOST_FAILURES = 10
MOST_REMARKS = 30
"""In one round. The rest follow in the next."""
PAUSES_SECONDS = (5, 15, 45, 135, 400)


class RunPullRequest:
    def __init__(self, places: Places, env: Mapping[str, str], run: Run, patience: Patience) -> None:
        self._run = run
        self._patience = patience
        self._secrets = secret_values(env)
        self._forge, self._remotes = find_hosting(places, env, run.branch.target, patience)
        self._branch = RemoteBranch(places.root, env, run.id, run.branch.name, self._remotes.push.name)
        pull = run.pull_request
        self._seen = pull and pull.tip
        self._number = _number(pull.url) if pull and pull.url and not pull.merged else None

    def news(self) -> News:
        run = self._run
        if self._number is None:
            raise BadInput(f"Run {run.id} has no open pull request.", f"`callboard merge {run.id} --pr` opens one.")
        pull = self._forge.pull_request(self._number)
        target = pull.base or run.branch.target
        base = self._branch.fetch_base(self._remotes.base.name, target)
        # A forge may not notice a merge that was made by hand and pushed.
        if pull.state == "merged" or (base and self._seen and self._branch.holds(base, self._seen)):
            return self._merged(base)
        if pull.state == "closed" or not awaits_review(run) or not (head := self._branch.fetch()):
            return News(seen=self._seen, state=pull.state)
        # Whoever works from a fork may have no write access, and still directs their own pull request.
        owner = pull.author if self._remotes.fork else None
        handled = set(run.pull_request.handled if run.pull_request else ())
        failures = {f"{head}:{each.name}": each for each in self._forge.failures(self._number, head)}
        fresh = [key for key in failures if key not in handled][:MOST_FAILURES]
        return self._others_work(head, base).but(
            conflict=self._branch.conflict(head, base) if base else None,
            remarks=tuple(self._remarks(self._forge.threads(self._number), handled, owner))[:MOST_REMARKS],
            failures={key: failures[key].but(log=redact(failures[key].log, self._secrets)) for key in fresh},
        )

    def _merged(self, base: str | None) -> News:
        branch = self._run.branch
        unpushed = self._branch.unpushed(branch.tip, self._seen, branch.base)
        return News(seen=self._seen, state="merged", merged_into=base or self._seen, unpushed=unpushed)

    def _others_work(self, head: str, base: str | None) -> News:
        branch = self._run.branch
        known = self._branch.last_known(head, self._seen)
        pushed = self._branch.pushed_by_others(head, known, branch.tip, branch.base, base)
        return News(seen=self._seen, pushed=pushed, unpushed=self._branch.unpushed(branch.tip, known, branch.base))

    def _remarks(self, threads: list[Thread], handled: set[str], owner: str | None) -> Iterator[Remark]:
        """Strangers' comments are left out altogether."""
        for thread in threads:
            heard = [each for each in thread.comments if each.trusted or each.author == owner]
            if new := tuple(each.id for each in heard if each.id not in handled and not texts.marks(each.body)):
                comments = tuple(each.but(body=redact(each.body, self._secrets)) for each in heard)
                yield Remark(thread=thread.but(comments=comments), new=new)

    def publish(self, order: Land) -> Landed | News:
        """Pushes, opens or updates the pull request, and answers; or else returns what the run must take in first."""
        pauses = list(PAUSES_SECONDS)
        while True:
            try:
                return self._publish_once(order)
            except (Unavailable, OutOfReach) as error:
                # Someone who is at hand would rather hear at once that they are offline.
                if not pauses or (isinstance(error, OutOfReach) and not self._run.group):
                    raise
                self._patience.pause(pauses.pop(0))

    def _publish_once(self, order: Land) -> Landed | News:
        """Each step looks before it acts, so it can be repeated when it is not known what arrived."""
        assert order.pull_request
        if (pull := self._pull_request()) and pull.state == "merged":
            return self._merged(self._branch.fetch_base(self._remotes.base.name, pull.base))
        head = self._push(order)
        if isinstance(head, News):
            return head
        title, body = (redact(text, self._secrets) for text in order.pull_request)
        url = self._forge.propose(Proposal(self._run.branch.name, order.branch, title, body))
        return Landed(run=order.run, url=url, tip=order.tip, pushed=head, answered=self.answer(pushed=True))

    def _pull_request(self) -> PullRequest | None:
        """One that cannot be read, as after the remote has changed, is no reason to hold the work back."""
        try:
            return self._forge.pull_request(self._number) if self._number else None
        except Unavailable:
            raise
        except ForgeError:
            return None

    def _push(self, order: Land) -> str | News:
        head = self._branch.fetch()
        while True:
            if head and head not in (self._seen, order.tip):
                news = self._others_work(head, self._branch.fetch_base(self._remotes.base.name, order.branch))
                if news.pushed:
                    return news
            commit = self._branch.successor(head, order.tip, order.base, order.branch, self._run.settings.signoff)
            self._patience.pause(0)  # the last moment at which a stop keeps the work from being pushed
            if commit == head or (refusal := self._branch.push(commit)) is None:
                return commit
            before = head
            if (head := self._branch.fetch()) == before:
                raise refusal

    def answer(self, pushed: bool) -> tuple[str, ...]:
        """Returns the comments that need no answer any more. One that was resolved or deleted meanwhile gets none."""
        replies = list(texts.replies(self._run, pushed))
        if not replies or self._number is None:
            return ()
        comments = [each for thread in self._forge.threads(self._number) for each in thread.comments]
        posted = {mark for each in comments for mark in texts.marks(each.body)}
        for reply in replies:
            if reply.mark not in posted and any(each.id == reply.owed.comment for each in comments):
                self._forge.reply(self._number, reply.owed.reply_to, redact(reply.text, self._secrets))
        return tuple(reply.owed.comment for reply in replies)


def _number(url: str) -> int | None:
    found = re.search(r"/(\d+)/?$", url)
    return int(found[1]) if found else None
