"""A pull request's description, in GitHub's Markdown.

Whatever a user or an agent wrote stands in a code span or a fence, where it can't link or embed. A squash may make the
description a commit's message, in which a fence means nothing, so references and mentions are broken up too.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from sowloop.audit.record_blobs import private_patches
from sowloop.core.markup import for_forge
from sowloop.core.text import clip, count, one_line, visible
from sowloop.review.diff import FileDiff
from sowloop.review.disputes import disputes_of
from sowloop.review.risk import risk_of
from sowloop.review.summary import CheckRow, WorkOrderSummary
from sowloop.review.wording import rechecked
from sowloop.store.files import write_durably
from sowloop.store.project import Project
from sowloop.store.upstream import upstream_of

MAX_ROWS = 50  # GitHub takes 65,536 characters


def description_file(project: Project, id: str) -> Path:
    """Return where the description of this proposal's pull request is kept."""
    return project.state / "pulls" / f"{id[:12]}.md"


def write_description(project: Project, summary: WorkOrderSummary, chosen: Sequence[str]) -> None:
    """Save the description, for `gh pr create` to read."""
    write_durably(description_file(project, summary.id), description(summary, chosen).encode())


def push_commands(project: Project, id: str, branch: str) -> list[str]:
    """Return the shell commands that push an approval's branch and open a pull request, unless the loop will."""
    settings = project.settings()
    to = upstream_of(project.git, settings.branch)
    if settings.forge or not to:
        return []
    request = ["gh", "pr", "create", "-B", to.branch, "-H", branch, "--fill", "-F", str(description_file(project, id))]
    return [shlex.join(["git", "push", to.remote, branch]), shlex.join(request)]


def description(summary: WorkOrderSummary, chosen: Sequence[str] | None = None) -> str:
    """Return the description. `chosen` has the digests of the deltas that were approved."""
    # The witness comes last, so that it is a trailer if a squash takes this as its message.
    return "\n\n".join([*map(for_forge, _blocks(summary, chosen)), f"Witness: {summary.id}\n"])


def _blocks(summary: WorkOrderSummary, chosen: Sequence[str] | None) -> Iterator[str]:
    order, risk = summary.order, risk_of(summary)
    yield f"## {_code(order.start.title)}"
    if summary.assessment.sentence:
        yield summary.assessment.sentence
    yield f"**{summary.label.text.capitalize()}**: {summary.meaning}."
    yield f"Item {_code(order.item)}, under SOW {_code(order.start.terms.sow)}: {_code(summary.effort)}."
    recheck = summary.fate.recheck
    if recheck and recheck.ruling:
        yield f"Merged onto {recheck.base.commit[:12]} and checked again: {rechecked(recheck.ruling)}."
    disputes = ((dispute.title, dispute.text) for dispute in disputes_of(summary))
    for heading, text in (*disputes, *summary.words, *_written_tests(summary), *summary.gaps):
        yield f"### {heading}"
        yield fenced(clip(text, 4000))
    if risk.concerns:
        yield f"### Risk: {risk.level}"
        flags = (f"{flag.kind}: {flag.path}:{flag.line}: {flag.message}" for flag in order.evidence.flags[:MAX_ROWS])
        yield "\n".join(f"- {_code(line)}" for line in (*risk.concerns, *flags))
    yield "### Checks"
    yield _table(("Check", "Role", "Before", "After"), [_check_cells(row) for row in summary.checks])
    if summary.files:
        yield "### Coverage"
        rows = [(_cell(r.diff.path), f"+{r.diff.added:,} -{r.diff.removed:,}", _cell(r.says)) for r in summary.files]
        yield _table(("File", "Lines", "Coverage"), rows)
    if summary.deltas:
        yield "### Deltas"
        yield "\n".join(
            f"- [{'x' if chosen and row.delta.digest in chosen else ' '}] {row.label}: {_code(row.says)}"
            for row in summary.deltas[:MAX_ROWS]
        )


def _written_tests(summary: WorkOrderSummary) -> Iterator[tuple[str, str]]:
    """Yield the independent tests if they are part of the change. Others were never searched for secrets."""
    tests = summary.order.evidence.independent
    private = tests and tests.tests in private_patches(summary.order)
    if summary.tests_withheld or (summary.written_files and private):
        yield "Independent tests", "They are not published. `sowloop show` prints them on the loop's machine."
    elif summary.written_files:
        yield "Independent tests", "\n\n".join(_plain(row.diff) for row in summary.written_files)


def _plain(file: FileDiff) -> str:
    signs = {} if file.status == "added" else {"add": "+", "del": "-", "same": " "}
    return "\n".join([f"{one_line(file.path)}:", *(signs.get(line.kind, "") + line.text for line in file.readable())])


def _check_cells(row: CheckRow) -> tuple[str, ...]:
    before = f"{row.before} ({row.tests_before})" if row.tests_before else row.before
    after = f"{row.after} ({row.tests_after})" if row.tests_after else row.after
    return _cell(row.grade.id), f"{row.grade.role}, {row.seal_state}", before, after


def _table(head: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = (f"| {' | '.join(row)} |" for row in (head, ("---",) * len(head), *rows[:MAX_ROWS]))
    return "\n".join(lines) + (f"\n\nAnd {count(len(rows) - MAX_ROWS, 'more row')}." if len(rows) > MAX_ROWS else "")


def _cell(text: str) -> str:
    return _code(text).replace("|", "\\|")


def _code(text: str) -> str:
    text = one_line(text.strip()[:300])
    ticks = _longer_than_any(text, 1)
    space = " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def fenced(text: str) -> str:
    """Return text in a fence that nothing in it can close."""
    fence = _longer_than_any(text, 3)
    return f"{fence}text\n{visible(text).strip()}\n{fence}"


def _longer_than_any(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
