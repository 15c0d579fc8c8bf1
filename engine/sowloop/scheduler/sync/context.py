"""What the steps of one poll share."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from sowloop.agents.permissions.enforcement import unreadable
from sowloop.core.encoding import digest
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Body, Control
from sowloop.core.state.links import IssueLink, PullLink
from sowloop.core.state.progress import Progress
from sowloop.core.state.project_files import ProjectFiles
from sowloop.forge.interface import Forge, Remark
from sowloop.log.writer import LogWriter, authority_over
from sowloop.review.staleness import Current
from sowloop.scheduler.scan import BacklogScan
from sowloop.scheduler.sync.cache import PollCache
from sowloop.scheduler.sync.offers import Offer, offer_of
from sowloop.settings import Settings
from sowloop.store.project_files import current_project_files
from sowloop.store.upstream import Upstream
from sowloop.store.witness_loader import WitnessLoader

_MARK = "<!-- sowloop {} -->"
_MARKED = re.compile(r"<!-- sowloop (\w+) -->\s*\Z")


class Postponed(Exception):
    """An item can't be brought up to date just now, as while it runs. The next poll tries again."""


@dataclass
class Context:
    """The forge, the log and the project's files, for the length of one poll."""

    forge: Forge
    writer: LogWriter
    settings: Settings
    upstream: Upstream
    cache: PollCache
    files: ProjectFiles
    on_record: Callable[[Entry], None]

    def __post_init__(self) -> None:
        self.index, self.project = self.writer.index, self.writer.project
        self._take_files()

    def read_files(self) -> None:
        """Read the terms and the backlog again, after writing an item or fetching the branch."""
        self.files = current_project_files(self.project, self.settings, fetch=False, known=self.files)
        self._take_files()

    def _take_files(self) -> None:
        authority, now = authority_over(self.files, self.index), self.writer.clock()
        self.current = Current(authority, self.index, self.settings, now)
        self.scan = BacklogScan(authority, self.index, self.settings, now)

    def progress(self, item: str) -> Progress:
        """Return an item's progress, as the log has it now."""
        with self.index as index:
            return index.state.progress(item)

    def issue(self, item: str) -> IssueLink | None:
        """Return the issue that an item came from."""
        with self.index as index:
            return index.state.issues.get(item)

    def pull(self, item: str) -> PullLink | None:
        """Return an item's latest pull request."""
        with self.index as index:
            return index.state.pulls.get(item)

    def offer(self, item: str) -> Offer | None:
        """Return the work that an item's pull request should hold."""
        return offer_of(self.current, item)

    def withholds(self, item: str) -> bool:
        """Say whether the item's agent is kept from reading some path, which a quotation or a log might show it."""
        progress, loader = self.progress(item), WitnessLoader(self.project.blobs)
        return bool(progress.terms and unreadable(self.settings, loader.contract(progress.terms), progress.allowed))

    def record(self, body: Body) -> None:
        """Append a record, and report it."""
        self.on_record(self.writer.append(body))

    def cancel(self, item: str) -> bool:
        """Have the item's run stopped, and return whether it has one."""
        with self.index as index:
            run = index.state.running.get(item)
            if run and not run.cancelled:
                self.record(Control(action="cancel", item=item))
            return run is not None

    def keep(self, text: str) -> str:
        """Store what an agent is to be told as a blob, and return its digest."""
        return self.project.blobs.put(self.forge.session.redacted(text).encode())

    def from_writers(self, remarks: Iterable[Remark]) -> list[Remark]:
        """Return the remarks that may reach an agent. The loop's own are known by their mark, not by their account."""
        return [each for each in remarks if not _MARKED.search(each.text) and self.forge.may_write(each.by)]

    def find_own(self, comments: list[Remark], key: str) -> int | None:
        """Return the place of the loop's comment with this key. Anyone can write a mark, so its author counts too."""
        mark = _mark(key)
        marked = (at for at, each in enumerate(comments) if each.text.rstrip().endswith(mark))
        return next((at for at in marked if comments[at].by == self._login), None)

    def comment_once(self, number: int, key: str, text: str, *, pull: bool) -> None:
        """Post a comment, unless the forge already has the one with this key."""
        if self.find_own(self.forge.comments(number, pull=pull), key) is None:
            self.forge.comment(number, f"{self.outgoing(text)}\n\n{_mark(key)}", pull=pull)

    def outgoing(self, text: str) -> str:
        """Return text without the token, and with no line that GitLab would run as a command, even in a fence."""
        return re.sub(r"(?m)^/", " /", self.forge.session.redacted(text))

    @cached_property
    def _login(self) -> str:
        return self.forge.login()


def _mark(key: str) -> str:
    return _MARK.format(digest(key.encode())[:16])
