"""Make an item of each issue that a writer has labelled, and take a writer's reply as the answer to a question.

An issue gives only a title and a task, so whoever writes one chooses no command, path or agent.
"""

import json

from sowloop.core.encoding import digest
from sowloop.core.markup import as_read
from sowloop.core.records.forge import IssueEvent
from sowloop.core.records.kinds import MAX_TITLE
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.document import MAX_BYTES, parse
from sowloop.core.terms.schema import Item
from sowloop.core.text import clip, one_line
from sowloop.forge.interface import Issue, Labelling, item_of
from sowloop.scheduler.sync.context import Context
from sowloop.scheduler.sync.notices import notice_key
from sowloop.store.files import write_durably
from sowloop.store.yaml_writer import dump, with_key

MAX_TASK = MAX_BYTES // 16  # characters, which YAML may spell with ten bytes each
MAX_ANSWER = 20_000
_ORIGIN = "# sowloop took this from "
_EDITED = (
    "This issue was edited or reopened after it was labelled, so sowloop has not taken its present text."
    " To hand that over, someone with write access can remove the label and add it again."
)


def read_issue(context: Context, number: int) -> None:
    """Bring an issue's item up to date with it."""
    name, issue = item_of(number), context.forge.issue(number)
    link = context.issue(name)
    if issue and issue.labelled:
        _take(context, name, issue)
        _read_answer(context, name, issue)
    elif link and not link.withdrawn:
        _withdraw(context, name, IssueEvent(item=name, action="withdrawn", number=number, url=link.url))


def _is_done(context: Context, name: str) -> bool:
    progress = context.progress(name)
    return bool(progress.closed and not progress.pending)


def _take(context: Context, name: str, issue: Issue) -> None:
    forge, link = context.forge, context.issue(name)
    # The text was read first, so any edit that it holds is among those that are found now.
    labelling = forge.labelling(issue)
    if labelling is None or not forge.may_write(labelling.by):
        return
    pinned = digest(json.dumps([issue.title, issue.body]).encode())
    trusted = all(map(forge.may_write, labelling.editors))
    if link and link.label == labelling.id:
        if not link.withdrawn and (link.pinned == pinned or _is_done(context, name)):
            return
        # The text has changed, so someone edited it. Only a record of who did can show that it was no stranger.
        shown = bool(labelling.editors) and (forge.NAMES_EDITORS or forge.may_write(issue.author))
        trusted = trusted and shown and not link.withdrawn
    if not trusted:
        context.comment_once(issue.number, f"edited {labelling.id}", _EDITED, pull=False)
        return
    event = IssueEvent(item=name, action="labelled", number=issue.number, url=issue.url, by=labelling.by)
    with context.index:  # the loop starts no item while this lock is held
        _write_item(context, name, issue, labelling)
        context.record(event.replace(label=labelling.id, pinned=pinned))


def _write_item(context: Context, name: str, issue: Issue, labelling: Labelling) -> None:
    """Write the title and the task. Any other key that someone has given the item on this machine is kept."""
    path, source = f"backlog/{name}.yaml", context.files.items.get(name)
    if source and not _is_ours(context, source):
        return
    task = clip(context.forge.session.redacted(issue.task), MAX_TASK)
    title = task.partition("\n")[0][:MAX_TITLE]
    fields = parse(path, source.text).value if source else {"title": "", "sow": context.forge.settings.sow}
    fields = {key: value for key, value in fields.items() if key != "status"} | {"title": title, "task": f"{task}\n"}
    sow = context.files.sows.get(fields["sow"])
    if not source and sow and sow.form and sow.form.independent_tests == "off":
        reported = sow.form.scope.tests and any(check.report and not check.hidden for check in sow.form.contract)
        fields |= {"new_tests": True} if reported else {"validation": "human"}
    # A new label changes the item's text, which renews its attempts as any edit does.
    origin = one_line(f"{_ORIGIN}{issue.url}, labelled by {labelling.by} (event {labelling.id}).")
    write_durably(context.project.root / path, f"{origin}\n{dump(fields)}".encode())


def _withdraw(context: Context, name: str, event: IssueEvent) -> None:
    """Drop the item of an issue that is closed, deleted or no longer labelled."""
    with context.index:
        source = context.files.items.get(name)
        context.cancel(name)
        if source and not _is_done(context, name) and _is_ours(context, source) and source.valid().status == "open":
            write_durably(context.project.root / source.path, with_key(source.text.encode(), "status", "dropped"))
        context.record(event)


def _is_ours(context: Context, source: ParsedFile[Item]) -> bool:
    """Say whether the loop wrote this file, and may write it again. A person may have added the item by hand."""
    written = source.form and source.path.endswith(".yaml") and source.text.startswith(_ORIGIN)
    tracked = context.project.git.run("ls-files", "--", f":(literal){source.path}")
    return bool(written and not tracked and (context.project.root / source.path).is_file())


def _read_answer(context: Context, name: str, issue: Issue) -> None:
    progress = context.progress(name)
    if progress.parked != "agent_asked" or not progress.last or not context.issue(name):
        return
    comments = context.forge.comments(issue.number, pull=False)
    asked = context.find_own(comments, notice_key(name, progress.last, "agent_asked"))
    replies = [] if asked is None else context.from_writers(comments[asked + 1 :])
    answer = "\n\n".join(filter(None, (as_read(reply.text) for reply in replies)))
    if not answer:
        return
    question = context.index.order(progress.last)[1].evidence.conduct.message
    text = context.keep(f"An agent asked: {question}\n\nThe answer: {clip(answer, MAX_ANSWER)}")
    event = IssueEvent(item=name, action="answered", number=issue.number, url=issue.url, by=replies[0].by, text=text)
    with context.index:
        if context.progress(name) == progress:
            context.record(event)
