"""One poll of the forge, in order.

1. List what has changed since the last poll, in one request or two.
2. Follow and publish each pull request that has changed there or here (`pulls.py`), from the bottom of a stack up.
3. Read CI on the heads that may be red (`feedback.py`).
4. Read each issue that has changed (`issues.py`). This comes later, since a merge closes its issue.
5. Say what needs a person (`notices.py`).

A poll in which nothing has changed makes a few requests, however many issues and pull requests there are.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sowloop.core.errors import SowloopError
from sowloop.forge.http import ForgeFault, Unavailable
from sowloop.forge.interface import item_of
from sowloop.scheduler.sync.branches import Branches
from sowloop.scheduler.sync.cache import Watch
from sowloop.scheduler.sync.context import Context, Postponed
from sowloop.scheduler.sync.feedback import awaits_ci, read_ci
from sowloop.scheduler.sync.issues import read_issue
from sowloop.scheduler.sync.notices import tell
from sowloop.scheduler.sync.pulls import PullRequest
from sowloop.store.trees import Conflict

MAX_IDLE_READS = 3  # of CI in one poll, where the forge can't list the heads that are red


@dataclass
class Poll:
    """A poll. A fault that concerns one item stops no other, and is kept in `faults`."""

    context: Context
    faults: list[SowloopError] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._forge, self._cache, self._index = self.context.forge, self.context.cache, self.context.index
        self._branches = Branches(self.context)

    def run(self) -> None:
        """Take each step. Raises ForgeFault if the forge refuses the token, or is unavailable."""
        self._list_changes()
        self._sync_pulls()
        self._read_ci()
        if self._cache.issues:
            self.context.read_files()
            self._read_issues()
            self.context.read_files()
        with self._index as index:
            linked = sorted({*index.state.issues, *index.state.pulls})
        for item in linked:
            with self._apart():
                tell(self.context, item)

    def _list_changes(self) -> None:
        cache, changes = self._cache, self._forge.changes(self._cache.since)
        with self._index as index:
            issues = {link.number for link in index.state.issues.values() if not link.withdrawn}
            pulls = {link.number for link in index.state.pulls.values() if link.state != "merged"}
        cache.issues.update(each.number for each in changes.issues if each.labelled or each.number in issues)
        cache.pulls.update(pulls & changes.pulls)
        if cache.since is None:
            cache.issues.update(issues)
            cache.pulls.update(pulls)
        began = self._forge.session.began
        if began and (cache.since is None or changes.issues or changes.pulls):  # the same query keeps its ETag
            cache.since = began - self._forge.LAG

    def _sync_pulls(self) -> None:
        with self._index as index:
            state = index.state
            depths = {item: len(its.stack) for item, its in state.items.items() if its.proposal or its.pending}
            links = {item: link for item, link in state.pulls.items() if link.state != "merged"}
        heads = {item: self._branches.head(item) for item, link in links.items() if link.state == "open"}
        for item in sorted({*depths, *links}, key=lambda item: (depths.get(item, 0), item)):
            request, link = PullRequest(self.context, self._branches, item), links.get(item)
            with self._apart():
                # Not every forge counts a push as a change to the pull request.
                pushed = link and heads.get(item) not in (None, link.head)
                if pushed or request.behind or (link and link.number in self._cache.pulls):
                    self._cache.pulls.update([link.number] if link else ())
                    request.sync()
                    self._cache.pulls.difference_update([link.number] if link else ())

    def _read_ci(self) -> None:
        with self._index as index:
            links = {item: link for item, link in index.state.pulls.items() if awaits_ci(self.context, item, link)}
        now, known = time.time(), self._cache.watched
        watched = self._cache.watched = {
            item: known[item] if item in known and known[item].head == link.head else Watch(link.head, now)
            for item, link in links.items()
        }
        if not links:
            return
        oldest = min(self._index.entry(link.witness).place.time for link in links.values())
        since = min(oldest, datetime.now(UTC)) - timedelta(hours=1)  # the forge's clock may be behind ours
        red, idle = self._forge.maybe_red([link.head for link in links.values()], since), 0
        for item in sorted(links, key=lambda item: -watched[item].urgency(now)):
            if links[item].head in red and idle < MAX_IDLE_READS:
                watched[item].read, idle = now, idle + 1
                with self._apart():
                    if read_ci(self.context, item, links[item]):
                        idle -= 1
                        PullRequest(self.context, self._branches, item).sync()

    def _read_issues(self) -> None:
        for number in sorted(self._cache.issues):
            link = self.context.pull(item_of(number))
            with self._apart():
                if link and link.state == "open" and link.number in self._cache.pulls:
                    raise Postponed  # its merge may be what closed the issue
                read_issue(self.context, number)
                self._cache.issues.remove(number)

    @contextmanager
    def _apart(self) -> Iterator[None]:
        try:
            yield
        except (Postponed, Conflict):  # the loop sends back work that doesn't merge
            pass
        except SowloopError as fault:
            if isinstance(fault, Unavailable) or (isinstance(fault, ForgeFault) and fault.status == 401):
                raise
            self.faults.append(fault)
