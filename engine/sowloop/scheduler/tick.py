"""A tick: do all the work that is due, to its end. Or have one commit judged, and wait for the verdict."""

from contextlib import closing

from sowloop.core.errors import BadUsage, Denied, InvalidFile, Problem
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Refusal
from sowloop.core.terms.config import nearest
from sowloop.executor.local import OpenExecutor, on_this_machine
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.scheduler.control import Listener, LoopControl, loop_lock
from sowloop.scheduler.loop import Scheduler
from sowloop.scheduler.notify.alerts import Alerts
from sowloop.scheduler.scan import BacklogScan
from sowloop.scheduler.submissions import Submission, submit, withdraw
from sowloop.store.clock import Clock, now
from sowloop.store.files import write_durably
from sowloop.store.idle import NOTE
from sowloop.store.project import Project

LOOK_EVERY = 0.2  # seconds; how soon a pause or a revocation stops running work


def tick(
    project: Project,
    listener: Listener | None = None,
    open_executor: OpenExecutor = on_this_machine,
    control: LoopControl | None = None,
    clock: Clock = now,
    only: Submission | None = None,
) -> list[Problem]:
    """Run the loop until nothing is due, and return the faults in files that kept items from running.

    If another tick is at work, it does nothing. A fault of the machine is raised once the work that it didn't touch has
    ended. With `only`, it starts nothing but that submission.
    """
    listener, control = listener or Listener(), control or LoopControl()
    project.settings()  # before anything is written to a repository that may not be governed
    # The alerts outlast the lock, so that a slow one holds up no other tick.
    with closing(Alerts(project, listener)) as alerts, loop_lock(project) as alone:
        if not alone:
            return []
        with (
            closing(LogIndex(project)) as index,
            closing(Scheduler(LogWriter(index, clock), listener, open_executor, alerts, control)) as scheduler,
        ):
            scheduler.only = only
            scheduler.step()
            while scheduler.busy:
                control.wait(LOOK_EVERY)
                scheduler.step()
            if scheduler.fault:
                alerts.about_fault(scheduler.fault)
                if scheduler.problems:
                    listener.notice(str(InvalidFile(*scheduler.problems)))
                raise scheduler.fault
            note = None if only else scheduler.idle_note()
    if note and not alerts.unsent():
        write_durably(project.state / NOTE, note)
    return scheduler.problems


def judge_commit(
    project: Project,
    item: str,
    commit: str,
    listener: Listener | None = None,
    open_executor: OpenExecutor = on_this_machine,
    control: LoopControl | None = None,
) -> Entry:
    """Judge a commit as an item's work, and return the work order. If the loop is running elsewhere, it does the work.

    Raises:
        BadUsage: There is no such item.
        Denied: The item can't start, the commit doesn't merge, or `control` stopped it first.
    """
    control = control or LoopControl()
    with closing(LogIndex(project)) as index:
        items = BacklogScan.of(index, project.settings()).authority.project_files.items
        if item not in items:
            raise BadUsage(f"no item is called {item}; {nearest(item, items)}")
        submission = submit(index, item, commit)
        try:
            while not control.stop:
                tick(project, listener, open_executor, control, only=submission)
                with index:
                    answer = submission.answer(index)
                    if answer and isinstance(answer.body, Refusal):
                        raise Denied(answer.body.message)
                    if answer:
                        return answer
                    _require_due(index, submission)
                control.wait(1)
            raise Denied(f"it was stopped before {commit[:12]} had been judged")
        finally:
            withdraw(index, submission)


def _require_due(index: LogIndex, submission: Submission) -> None:
    """Raise Denied unless the loop is at work on the item, or is about to be."""
    scan, item = BacklogScan.of(index, index.project.settings()), submission.item
    if item not in scan.authority.project_files.items:
        raise Denied(f"{item} has been deleted from backlog/")
    status = scan.candidate(item).status
    if status.state not in ("ready", "running"):
        raise Denied(f"{item} can't be judged now, since it is {status.state}: {status.detail or status.reason}")
    if scan.submissions.get(item) != submission:
        raise Denied(f"another commit has been submitted for {item} since")
