"""Walk the inbox in a terminal, with one key for each entry.

Decisions are noted, and carried out together at the end, as `git add --patch` does. So nobody waits on a test suite
between two proposals, a slip can be undone, and the approvals are checked as a combination.
"""

import os
import pydoc
import shlex
import sys
import termios
import tty
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, islice

from sowloop.cli.diff import Line
from sowloop.cli.output import Part, Styled, complain, render, say
from sowloop.cli.summary import RISKS, delta_lines, diff_lines, summary_lines
from sowloop.core.errors import BadEvidence, BadUsage, Denied
from sowloop.core.records.warrant import Choice, Release
from sowloop.core.text import count
from sowloop.log.index import LogIndex
from sowloop.review.comments import Comment, decline, written
from sowloop.review.decide import release_of
from sowloop.review.detail import WorkOrderDetail
from sowloop.review.queue import fate_of
from sowloop.review.summary import WorkOrderSummary
from sowloop.review.worktree import check_out
from sowloop.scheduler.inbox import InboxEntry

MAX_DIFF, MAX_FILES, MAX_WIDTH = 150, 20, 500  # lines, files and characters; `v` shows the rest
_PROPOSAL = {"a": "approve", "d": "decline", "c": "comment", "p": "pick deltas", "t": "try"}
_QUESTION = {"a": "answer"}
_PERMISSION = {"a": "allow", "d": "deny"}
_TESTS = {"a": "adopt as your goal", "d": "decline"}
_PARKED = {"r": "retry"}
_MOVES = {"s": "skip", "v": "view all", "b": "back", "q": "quit"}
_END_OF_INPUT = ("", "\x04")


@dataclass
class TerminalReview:
    """A pass over the inbox in a terminal, which notes decisions and carries none out."""

    index: LogIndex
    entries: list[InboxEntry]
    unlock: Callable[[], object]  # called before each decision is noted; it may ask for the passphrase
    noted: dict[str, Choice | Release] = field(default_factory=dict)  # by work order

    def run(self) -> None:
        """Show each entry in turn and note its decision, until the inbox ends or the reviewer quits."""
        position = 0
        step = 1
        while position < len(self.entries):
            entry = self.entries[position]
            # The item or the terms may have changed since the inbox was read.
            detail = WorkOrderDetail(WorkOrderSummary.of(self.index, entry.summary.proposal), self.index)
            if self._waits(entry):
                self.noted.pop(entry.id, None)
                self._present(position, detail)
                key = self._ask(position, entry, detail)
                if key == "q":
                    return
                step = -1 if key == "b" else 1
            else:
                since = "has been retried" if entry.status else detail.summary.fate.detail
                say(Styled(f"In the meantime, {entry.summary.order.item} {since}.", "yellow"))
                step = step if position else 1
            position = max(position + step, 0)

    def choices(self) -> list[Choice]:
        """Return the decisions on proposals by rising risk, so that of two that conflict, the riskier is left out."""
        ranked = (self.noted.get(entry.id) for entry in sorted(self.entries, key=lambda entry: entry.risk.score))
        return [noted for noted in ranked if isinstance(noted, Choice)]

    def releases(self) -> dict[str, Release]:
        """Return the answers and retries, by the work order that each replies to."""
        return {id: noted for id, noted in self.noted.items() if isinstance(noted, Release)}

    def commands(self) -> list[str]:
        """Return the commands that would make the decisions that are noted and not yet carried out."""
        return [
            shlex.join(["sowloop", *_command(entry.summary, self.noted[entry.id])])
            for entry in self.entries
            if entry.id in self.noted and self._waits(entry)
        ]

    def _waits(self, entry: InboxEntry) -> bool:
        with self.index as index:
            if not entry.status:
                return fate_of(index, entry.summary.proposal).undecided
            progress = index.state.progress(entry.summary.order.item)
            return progress.last == entry.id and len(progress.retries) == entry.retries

    def _present(self, position: int, detail: WorkOrderDetail) -> None:
        width = min(os.get_terminal_size(0).columns, 100)
        say()
        say(Styled(f"--- {position + 1} of {len(self.entries)} ".ljust(width, "-"), "cyan"))
        if not detail.risk.readable:
            say(Styled(f"{detail.summary.order.item}: {detail.risk.concerns[0]}", "red"))
            return
        diff = diff_lines(detail)
        for line in chain(summary_lines(detail, MAX_FILES, MAX_DIFF), islice(diff, MAX_DIFF)):
            say(*_narrowed(line))
        rest = sum(1 for _ in diff)
        if rest:
            say(Styled(f"      ... and {count(rest, 'more line')}; press v to see them all", "yellow"))

    def _ask(self, position: int, entry: InboxEntry, detail: WorkOrderDetail) -> str:
        """Take keys until one leaves this entry."""
        summary, comments = detail.summary, list[Comment]()
        say()
        say(Styled(f"{position + 1}/{len(self.entries)} ", "cyan"), *_reminder(entry, detail))
        while (key := _press(_keys(entry) | _MOVES)) not in ("s", "b", "q"):
            try:
                if key == "v":
                    _page(detail)
                elif key == "t":
                    say(f"It is checked out in {check_out(self.index.project, summary.proposal)}, with no sandbox.")
                elif key == "c":
                    comments += _comment(detail)
                elif decided := _release(entry, key) if entry.status else _choice(detail, key, comments):
                    self.unlock()
                    self.noted[summary.id] = decided
                    what = decided.outcome if isinstance(decided, Choice) else "it will run again"
                    say(f"Noted: {what}", Styled(". It takes effect when you finish or quit.", "dim"))
                    return key
            except (Denied, BadUsage, BadEvidence) as error:
                complain(str(error))
        if comments:
            say(Styled(f"{count(len(comments), 'comment')} dropped, since it was not declined.", "yellow"))
        return key


def _keys(entry: InboxEntry) -> dict[str, str]:
    if entry.section == "question":
        return _PERMISSION if entry.summary.order.evidence.conduct.call else _QUESTION
    return {"tests": _TESTS, "parked": _PARKED}.get(entry.section, _PROPOSAL)


def _reminder(entry: InboxEntry, detail: WorkOrderDetail) -> list[Part]:
    """Return the line above the prompt, since a long diff has scrolled the summary away."""
    summary, risk = detail.summary, detail.risk
    item = Styled(summary.order.item, "bold")
    if entry.status:
        return [item, ": ", entry.why]
    level = Styled(f"{risk.level} risk", RISKS[risk.level])
    return [item, ": ", Styled(*summary.label), ", ", level, f": {risk.concerns[0]}" if risk.concerns else ""]


def _comment(detail: WorkOrderDetail) -> list[Comment]:
    place = _type("Line, as PATH:LINE (empty to go back): ")
    if not place:
        return []
    # Quoted before the comment is asked for, so that a slip in the place loses no typing.
    for line in written(detail.summary, Comment.at(place, "?"), detail.sources).split("\n")[1:-1]:
        say(line)
    comment = Comment.at(place, _type("Comment: "))
    say(Styled("Noted. Press d to send your comments back together.", "dim"))
    return [comment]


def _choice(detail: WorkOrderDetail, key: str, comments: list[Comment]) -> Choice | None:
    """Return the choice that a key stands for, or None if the reviewer goes back at its prompt."""
    summary = detail.summary
    if key == "d":
        empty = "may be empty" if comments else "empty to go back"
        reason = _type(f"Reason, which the agent is told ({empty}): ")
        return decline(summary, reason, comments, detail.sources) if reason or comments else None
    if summary.fate.state != "open":
        raise Denied(f"it {summary.fate.detail}")
    if comments and _type(f"Approving drops your {count(len(comments), 'comment')}. Type yes to go on: ") != "yes":
        return None
    if key == "a":
        return summary.proposal.approval()
    for row in delta_lines(summary):
        say("  ", *row)
    words = _type("Deltas to approve, by number or label (empty to go back): ").replace(",", " ").split()
    return summary.proposal.approval(words) if words else None


def _release(entry: InboxEntry, key: str) -> Release | None:
    """Return the retry that a key stands for, or None if the reviewer goes back at its prompt."""
    item, call = entry.summary.order.item, entry.summary.order.evidence.conduct.call
    if key == "r":
        return release_of(item, call, "", _type("A note for the agent (may be empty): "))
    if key == "a" and call:
        return release_of(item, call, call, "")
    prompt = "What the test writer should change" if entry.section == "tests" else "Your answer"
    note = _type(f"{prompt} (empty to go back): ")
    return release_of(item, call, "", note) if note else None


def _command(summary: WorkOrderSummary, noted: Choice | Release) -> list[str]:
    if isinstance(noted, Release):
        options = {"--allow": noted.allow, "--note": noted.note}
        return ["retry", noted.item, *(word for option in options.items() if option[1] for word in option)]
    if not noted.deltas:
        return ["decline", summary.id[:12], "--reason", noted.reason]
    only = ",".join(str(row.number) for row in summary.deltas if row.delta.digest in noted.deltas)
    return ["approve", summary.id[:12], "--only", only]


def _press(keys: dict[str, str]) -> str:
    """Prompt for a key and return it. Keys typed earlier are dropped, since they didn't answer this entry."""
    before = termios.tcgetattr(0)
    try:
        tty.setcbreak(0, termios.TCSAFLUSH)
        labels = (part for key, does in keys.items() for part in (Styled(f"[{key}]", "bold"), f"{does[1:]} "))
        print(render(*labels), end="> ", flush=True)
        while (typed := os.read(0, 64).decode(errors="replace")) not in _END_OF_INPUT and typed.strip() not in keys:
            pass
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)
    key = "q" if typed in _END_OF_INPUT else typed.strip()
    say(keys[key])
    return key


def _type(prompt: str) -> str:
    print(prompt, end="", flush=True)
    return sys.stdin.buffer.readline().decode(errors="replace").strip()


def _narrowed(row: Line) -> Line:
    plain = "".join(part if isinstance(part, str) else part.text for part in row)
    if len(plain) <= MAX_WIDTH:
        return row
    return [plain[:MAX_WIDTH], Styled(f" ... and {len(plain) - MAX_WIDTH:,} more characters; press v", "yellow")]


def _page(detail: WorkOrderDetail) -> None:
    os.environ.setdefault("LESS", "-R")
    pydoc.pager("".join(f"{render(*row)}\n" for row in chain(summary_lines(detail), diff_lines(detail))))
