"""A request, and the means to answer it. Templates escape every value, and spell out what can't be seen."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from sowloop.core.errors import BadUsage
from sowloop.core.text import count, one_line, visible
from sowloop.review import wording
from sowloop.review.effort import price
from sowloop.scheduler.inbox import when
from sowloop.web.context import WebContext
from sowloop.web.decider import Task
from sowloop.web.guard import WebAccess
from sowloop.web.syntax import marked_up


def _as_text(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _message(text: object) -> Markup:
    """Set what a message puts in backticks as code."""
    pieces = enumerate(re.split(r"`([^`\n]+)`", visible(str(text))))
    return Markup("").join(Markup("<code>{}</code>").format(piece) if at % 2 else piece for at, piece in pieces)


def _sentence(clause: str) -> str:
    return clause[:1].upper() + clause[1:] + "." * (not clause.endswith((".", "?", "!")))


_TEMPLATES = Environment(
    loader=PackageLoader("sowloop.web"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    one_line=one_line,
    text=marked_up,
    message=_message,
    sentence=_sentence,
    counted=count,
    number="{:,}".format,
    price=price,
    cause=wording.cause,
    layer=wording.layer,
    verdict=wording.verdict_in_words,
    label=wording.label_of,
    meaning=wording.meaning_of,
)


@dataclass(frozen=True)
class Page:
    """One request, with its form and the server's state."""

    context: WebContext
    access: WebAccess
    request: Request
    form: FormData

    @property
    def name(self) -> str:
        """The `{name}` part of the address."""
        return str(self.request.path_params["name"])

    @cached_property
    def zone(self) -> tzinfo:
        """The zone of every time on the page."""
        return self.context.project.zone

    @property
    def tasks(self) -> list[Task]:
        """The decisions whose results the address asks for."""
        known = self.context.decider.tasks
        return [known[id] for id in self.request.query_params.getlist("news") if id in known]

    def query(self, key: str) -> str:
        """Read a text from the query."""
        return self.request.query_params.get(key, "")

    def number(self, key: str, default: int = 0) -> int:
        """Read a whole number from the query. Raises BadUsage."""
        given = self.request.query_params.get(key, str(default))
        if not (given.isascii() and given.isdecimal() and len(given) < 10):
            raise BadUsage(f"`{key}` in the address must be a whole number")
        return int(given)

    def field(self, key: str) -> str:
        """Read a field of the form, with Unix line ends."""
        return str(self.form.get(key, "")).replace("\r\n", "\n")

    def fields(self, key: str) -> list[str]:
        """Read the distinct values of a repeated field."""
        return list(dict.fromkeys(map(str, self.form.getlist(key))))

    def url(self, path: str, **query: object) -> str:
        """Return the address of a page, under this server's random root."""
        return self.access.root + path + (f"?{urlencode(query)}" if query else "")

    def when(self, moment: datetime) -> str:
        """Format a moment with its zone."""
        return when(moment, self.zone)

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """Answer with a template, filled with these values and those that every page has."""
        here = self.request.url.path.removeprefix(self.access.root)
        ended = [task for task in self.tasks if task.done.is_set()]
        shared = {"page": self, "url": self.url, "csrf": self.access.csrf, "context": self.context, "here": here}
        html = _TEMPLATES.get_template(template).render(shared | values, ended=ended)
        for task in ended:
            task.fetched.set()
        return HTMLResponse(html, status)

    def go(self, path: str, **query: object) -> Response:
        """Answer with a redirect to another page."""
        return RedirectResponse(self.url(path, **query), 303)
