"""Commits from outside the loop that wait to be judged, each as the work of one item.

Only the loop starts work orders, so any other process leaves its commit here, as a file named after the item. The file
stays until the log has a verdict on the commit, so that a crash neither loses it nor has it judged twice.
"""

from contextlib import suppress
from pathlib import Path

from sowloop.core.encoding import GitId, Record
from sowloop.core.errors import BadEvidence
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Refusal, WorkOrder
from sowloop.core.state.progress import MAX_INTERRUPTIONS
from sowloop.log.index import LogIndex
from sowloop.store.files import write_durably
from sowloop.store.project import Project

UNMERGEABLE = "unmergeable"  # the reason of the refusal that answers a commit which can't be put on the base


class Submission(Record):
    """A commit to be judged. `supplied_from` says what `commit` and `since` mean."""

    item: str
    commit: GitId
    since: GitId | None = None
    index: int  # the size of the log when it was submitted

    def answer(self, index: LogIndex) -> Entry | None:
        """Return the work order that judged it, or the refusal that says why it doesn't merge. None while it waits."""
        with index:
            given_up = index.state.progress(self.item).interruptions >= MAX_INTERRUPTIONS
            for entry in index.entries(item=self.item, span=range(self.index, index.size)):
                match entry.body:
                    case Refusal(reason=reason, message=said) if reason == UNMERGEABLE and self.commit[:12] in said:
                        return entry
                    case WorkOrder(start=start, ruling=ruling) if start.supplied and start.from_outside:
                        goes_on = ruling.then in ("resume", "wait") and not given_up
                        if start.supplied.commit == self.commit and not goes_on:
                            return entry
        return None


def submit(index: LogIndex, item: str, commit: str, since: str | None = None) -> Submission:
    """Have the loop judge a commit as the item's next work order. It takes the place of any that still waits."""
    index.project.keep(commit)
    with index:
        submission = Submission(item=item, commit=commit, since=since, index=index.size)
        write_durably(folder_of(index.project) / f"{item}.json", submission.encode())
    return submission


def withdraw(index: LogIndex, submission: Submission) -> None:
    """Remove a submission, unless a later one has taken its place. A run that has started goes on."""
    file = folder_of(index.project) / f"{submission.item}.json"
    with index, suppress(FileNotFoundError):
        if file.read_bytes() == submission.encode():
            file.unlink()


def submitted(project: Project) -> dict[str, Submission]:
    """Return the submissions by item, with any that have been answered and not yet withdrawn."""
    found = {}
    for file in folder_of(project).glob("*.json"):
        with suppress(FileNotFoundError, BadEvidence):
            submission = Submission.decode(file.read_bytes())
            found[submission.item] = submission
    return found


def folder_of(project: Project) -> Path:
    """Return the folder of the submissions. Its stamp changes with each one."""
    return project.state / "submitted"
