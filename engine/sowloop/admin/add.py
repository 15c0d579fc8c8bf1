"""Add an item to the backlog."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from sowloop.core.errors import BadUsage
from sowloop.core.records.warrant import Seal
from sowloop.core.state.project_files import ParsedFile, ProjectFiles
from sowloop.core.terms.config import nearest
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.document import FRONT_MATTER, parse_item
from sowloop.core.terms.schema import Item, Sow
from sowloop.core.text import slug
from sowloop.store.project import Project
from sowloop.store.project_files import read_project_files, schema_comment
from sowloop.store.yaml_writer import dump

MAX_TITLE = 72


class Added(NamedTuple):
    """A new item's path, and what must be signed for it to run."""

    path: str
    unsigned: list[str]  # files to sign before it can start


def add(
    project: Project,
    task: str,
    *,
    checks: Sequence[str] = (),
    human: bool = False,
    sow: str | None = None,
    name: str | None = None,
    trusted: bool = True,
    **more: Any,
) -> Added:
    """Write the item, in Markdown if the task is `trusted` and has front matter. `more` holds other keys of an item."""
    if not task.strip():
        raise BadUsage("say what the task is")
    project_files = read_project_files(project.root)
    given = _front_matter(task) if trusted else {}
    task = given.pop("task", task)
    sow = _sow(project_files, sow or given.get("sow"))
    source = project_files.sows[sow]
    title = _title(task)
    fields: dict[str, Any] = {"title": title, "sow": sow, "task": task}
    taken = {check.id for check in source.valid().contract}
    ids = (id for id in _numbered("goal") if id not in taken)
    fields["checks"] = [{"id": next(ids), "run": run, **_report(run)} for run in checks]
    has_writer = source.valid().independent_tests != "off" and not given.get("mode")
    unjudged = not (checks or human or has_writer or given.keys() & {"checks", "validation"})
    # Only a change of behaviour can have a test that fails without it.
    is_change = (more.get("kind") or given.get("kind") or "change") == "change"
    human = human or (unjudged and not is_change)
    fields |= {"validation": human and "human", "new_tests": unjudged and is_change, **more}
    fields = given | {key: value for key, value in fields.items() if value}
    fields["title"] = title = given.get("title") or title
    body = fields.pop("task") if given else ""
    text = f"---\n{dump(fields)}---\n{body}" if given else dump(fields)

    path = _free_path(project, project_files, name, title, ".md" if given else ".yaml")
    item = ParsedFile.of(Item, path, text.encode(), strict=True).valid()
    if not Contract(source.valid(), item).falsifiable:
        raise BadUsage(
            f"under {sow} an agent can't write its own test (that takes `scope.tests`, and a check with a report);"
            " pass --check with a command that fails now, or --human"
        )
    unknown = [other for other in item.after if other not in project_files.items]
    if unknown:
        raise BadUsage(f"no item is called {unknown[0]}; {nearest(unknown[0], project_files.items)}")
    (project.root / "backlog").mkdir(exist_ok=True)
    with (project.root / path).open("x", encoding="utf-8") as file:
        file.write(text if given else schema_comment(project, "item") + text)
    unsigned = {source.path: not _sealed(source), path: source.valid().items == "sealed"}
    return Added(path, [file for file, needed in unsigned.items() if needed])


def _title(task: str) -> str:
    """Return the first line of a task, cut at a word if it is too long."""
    first = re.sub(r"^#+ ", "", " ".join(task.strip().partition("\n")[0].split()))
    if len(first) <= MAX_TITLE:
        return first
    cut = first[: MAX_TITLE - 1]
    return f"{cut.rpartition(' ')[0] or cut}…"


def _free_path(project: Project, project_files: ProjectFiles, name: str | None, title: str, extension: str) -> str:
    """Return an unused path for the item, from its name or else from its title."""
    if name and (name in project_files.items or "/" in name or name.startswith(".") or not name.isprintable()):
        raise BadUsage(f"an item can't be called {name}: the name is taken, or is not a plain file name")
    stem = slug(os.fsdecode(title.encode(sys.getfilesystemencoding(), "ignore")))  # the locale may be ASCII
    paths = (f"backlog/{each}{extension}" for each in _numbered(stem) if each not in project_files.items)
    path = f"backlog/{name}{extension}" if name else next(each for each in paths if not (project.root / each).exists())
    if (project.root / path).exists():
        raise BadUsage(f"{path} is in the way; give the item another --id")
    return path


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def _front_matter(task: str) -> dict[str, Any]:
    """Return the keys of a task that is a whole item in Markdown, or else none."""
    given = parse_item("the task", task, strict=True).value if FRONT_MATTER.match(task) else None
    if not isinstance(given, dict):
        return {}
    if not all(isinstance(given.get(key) or "", str) for key in ("title", "sow", "task")):
        raise BadUsage("in the task's front matter, `title`, `sow` and `task` are text; put each in quotes")
    return {key: value for key, value in given.items() if value is not None}


def _sow(project_files: ProjectFiles, name: str | None) -> str:
    if name is None and len(project_files.sows) == 1:
        return next(iter(project_files.sows))
    signed = [each for each, source in project_files.sows.items() if name is None and _sealed(source)]
    if len(signed) == 1:
        return signed[0]
    if not project_files.sows:
        raise BadUsage("there is no SOW to work under; `sowloop init` drafts one")
    if name is None or name not in project_files.sows:
        raise BadUsage(f"name a SOW with --sow; {nearest(name or '', project_files.sows)}")
    return name


def _sealed(source: ParsedFile[Sow]) -> bool:
    return bool(source.warrants) and not source.warrants[-1].subject(Seal).revoked


def _report(command: str) -> dict[str, str]:
    """Guess the format of a command's report. A check is held to its report, so skipping every test is no pass."""
    if "go test" in command and "-json" in command:
        return {"report": "go"}
    if "cargo test" in command:
        return {"report": "cargo"}
    if re.search(
        r"-m unittest\b.* (-v|--verbose)\b|(manage\.py test|runtests\.py)\b.* (-v|--verbosity)[ =]?2", command
    ):
        return {"report": "unittest"}
    if "jest" in command and "--json" in command and "SOWLOOP_REPORT" in command:
        return {"report": "jest"}
    return {"report": "junit"} if "SOWLOOP_REPORT" in command else {}
