"""Read the task that `add` is given: words, a file, standard input or the address of an issue."""

import os
import re
import sys
from contextlib import closing
from typing import NamedTuple

from pydantic import ValidationError

from sowloop.admin.remote import kind_by_name
from sowloop.core.errors import BadUsage
from sowloop.core.terms.document import MAX_BYTES, decode
from sowloop.settings import ForgeSettings
from sowloop.store.project import Project

_ISSUE = re.compile(r"(https?://[^/@]+)/(\S+?)(/-)?/(?:issues|work_items)/([1-9]\d{0,9})/?(?:[?#]\S*)?")
_FILE = re.compile(r"\S+\.(md|markdown|txt)", re.IGNORECASE)


class Task(NamedTuple):
    """What an item is to be made from."""

    text: str
    trusted: bool = True  # its front matter, if it has any, may set the item's other keys
    name: str | None = None


def read_task(project: Project, given: str) -> Task:
    """Return the task that an argument holds or names. Raises BadUsage, InvalidFile or ForgeFault."""
    if given == "-":
        return Task(decode("standard input", sys.stdin.buffer.read(MAX_BYTES + 1)))
    if re.fullmatch(r"https?://\S+", given):
        return _from_issue(project, given)
    if os.path.isfile(given):
        with open(given, "rb") as file:
            return Task(decode(given, file.read(MAX_BYTES + 1)))
    if _FILE.fullmatch(given):
        raise BadUsage(f"there is no file called {given}; name one, or say what the task is in words")
    return Task(given)


def _from_issue(project: Project, address: str) -> Task:
    from sowloop.forge import open_forge  # slow to import
    from sowloop.forge.interface import item_of

    found, own = _ISSUE.fullmatch(address), project.settings().forge if project.has_settings() else None
    if not found:
        raise BadUsage("that is not the address of an issue, which ends in /issues/NUMBER")
    place, number = f"{found[1]}/{found[2]}", int(found[4])
    if own and place.lower().startswith(f"{own.home.lower()}/"):
        fields = {**own.model_dump(), "repository": place[len(own.home) + 1 :]}
    else:  # the token is for one server alone
        kind = "gitlab" if found[3] else kind_by_name(found[1].partition("//")[2]) or "gitea"
        own, fields = None, {"kind": kind, "url": found[1], "repository": found[2]}
    try:
        settings = ForgeSettings.model_validate(fields)
    except ValidationError:
        raise BadUsage("that address names no repository; expected https://HOST/OWNER/NAME/issues/NUMBER") from None
    with closing(open_forge(settings, anonymous=not (own and own.token))) as forge:
        issue = forge.issue(number)
    if issue is None:
        remedy = "If it is private, name its server in `forge` in sowloop.yaml, and set the token"
        raise BadUsage(f"{settings.repository} has no issue {number} that can be read from here. {remedy}")
    here = own and own.repository.lower() == settings.repository.lower()
    return Task(issue.task, trusted=False, name=item_of(number) if here else None)
