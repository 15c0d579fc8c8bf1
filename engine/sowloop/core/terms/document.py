"""Read YAML files, and Markdown items with YAML front matter.

Values are built by hand from libyaml's events, because a stock loader loses line numbers, which every error needs, and
silently keeps the last of two equal keys. Scalars stay text until a model types them, so `no` and `1.10` mean what they
say.

A working file is read strictly, which refuses text that YAML would drop. Evidence is not, since terms that were once
valid must stay so.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NoReturn

import yaml

from sowloop.core.errors import InvalidFile, Problem

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_EXPANDED = 8 * MAX_BYTES  # with every alias written out
MARKDOWN = (".md", ".markdown")
FRONT_MATTER = re.compile(r"(\s*---[ \t]*\r?\n.*?)^---[ \t]*\r?$\n?", re.DOTALL | re.MULTILINE)

Location = tuple[str | int, ...]

_NULLS = {"", "~", "null", "Null", "NULL"}
_PROSE = {"title", "task", "intent", "claim"}
_MORE_PROSE = {"statement", "rationale", "purpose", "about", "description", "blocker"}
_COMMANDS = {"run", "command", "violated_by", "when"}
_COMMENT = re.compile(r"(\s\s+|\t)#+(\s|$)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(\\.|[^"\\])*\"""")
_TITLE = re.compile(r"(?:\s|<!--(?s:.*?)-->)*+(?:#{1,6}\s+(\S.*)|#*(.{1,100}))")  # a heading, or else the first line
_QUOTE = "put the value in quotes"


@dataclass(frozen=True)
class Document:
    """A file's content as dicts, lists and strings, with the line of each value."""

    path: str
    value: Any
    lines: dict[Location, int]
    strict: bool = False  # a working file, in which no unit may be left out

    def problem(self, location: Location, message: str) -> Problem:
        """Return a problem on the line of this location, or of the nearest enclosing one that the file has."""
        while location and location not in self.lines:
            location = location[:-1]
        return Problem(self.path, self.lines.get(location, 1), message)


def decode(path: str, data: bytes) -> str:
    """Return a file's text with LF line ends, whatever its Unicode encoding. This is the text that a seal covers."""
    if len(data) > MAX_BYTES:
        raise InvalidFile(Problem(path, 1, f"the file is larger than the limit of {MAX_BYTES >> 20} MiB"))
    try:
        text = data.decode(json.detect_encoding(data))
        text.encode()
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InvalidFile(Problem(path, line, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(path: str, text: str, *, strict: bool = False) -> Document:
    """Parse one YAML document. Raises InvalidFile."""
    reader = _Reader(path, text.split("\n"), iter(yaml.CBaseLoader(text).get_event, None), strict)
    try:
        return Document(path, reader.document(), reader.lines, strict)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "stream" in str(error.problem) or "simple key" in str(error.context) else None
        mark = mark or error.problem_mark
        line = min(mark.line, len(reader.source) - 1) if mark else 0
        raise InvalidFile(_explain(path, reader.source, line, error)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InvalidFile(Problem(path, line, "a control character can't stand in YAML; remove it")) from None


def parse_item(path: str, text: str, *, strict: bool = False) -> Document:
    """Parse an item in either format. The text alone decides which, since a witness doesn't keep the file's name."""
    found = FRONT_MATTER.match(text)
    head = parse(path, found[1], strict=strict) if found else None
    if not (found and head and isinstance(head.value, dict)):
        return parse(path, text, strict=strict)
    body = text[found.end() :].strip("\n")
    if "task" in head.value:
        if path.lower().endswith(MARKDOWN) and body.strip():
            message = "the text below the front matter is the task; move `task` there"
            raise InvalidFile(Problem(path, head.lines["task",], message))
        return parse(path, text, strict=strict)
    title = _TITLE.match(body)
    value = {**({"title": (title[1] or title[2]).strip()} if title else {}), **head.value, "task": body.rstrip() + "\n"}
    return replace(head, value=value, lines={**head.lines, ("task",): found[1].count("\n") + 1})


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _within(event: Any) -> bool:
    return not isinstance(event, yaml.CollectionEndEvent)


def _as_comment(tail: str) -> str:
    remedy = f"{_QUOTE} or, if it is a comment, put two spaces before # and one after"
    return f"YAML would drop {tail.strip()[:30]!r} as a comment; {remedy}"


def _explain(path: str, source: list[str], at: int, error: yaml.MarkedYAMLError) -> Problem:
    for number, line in enumerate(source[: at + 1], 1):
        if re.match(r" *\xa0|[ \w-]*[:-]\xa0", line):
            return Problem(path, number, "a no-break space stands where YAML needs a plain one; retype it")
    line = source[at]
    if line.startswith("```"):
        hint = "remove the Markdown fence"
    elif re.match(r" *\t", line):
        hint = "indent with spaces, not tabs"
    elif re.search(r"[:\-\[,]\s*[*@`%&]", line) or (line.count(": ") > 1 and "mapping values" in str(error.problem)):
        hint = _QUOTE
    else:
        hint = "check the indentation, brackets and quotes"
    return Problem(path, at + 1, f"{error.problem} {error.context or ''}".strip() + f"; {hint}")


@dataclass
class _Reader:
    path: str
    source: list[str]
    events: Iterator[Any]
    strict: bool
    lines: dict[Location, int] = field(default_factory=dict)
    anchors: dict[str, tuple[Any, int]] = field(default_factory=dict)
    unaliased: dict[str, Any] = field(default_factory=dict)  # the anchors on prose that no alias has used
    size: int = 0

    def document(self) -> Any:
        value = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                found = self.node(next(self.events), ())
                if value is not None and found is not None:
                    self.fail(event, "a second document starts here; give each its own file")
                value = value if found is None else found
        for anchor, event in self.unaliased.items():
            self.fail(event, f"YAML would drop &{anchor} as an anchor; {_QUOTE}")
        return value

    def node(self, event: Any, location: Location) -> Any:
        if location not in self.lines:
            self.lines[location] = _line(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.fail(event, f"*{event.anchor} reads as an alias, and no anchor has that name; {_QUOTE}")
            self.unaliased.pop(event.anchor, None)
            value, size = self.anchors[event.anchor]
            self.size += size
            if self.size > MAX_EXPANDED:
                self.fail(event, f"aliases expand the file past the limit of {MAX_EXPANDED >> 20} MiB")
            return value
        if event.tag is not None and event.tag != "tag:yaml.org,2002:str":
            # Unquoted, `! grep x` would lose its `!` and mean the opposite.
            self.fail(event, f"a leading ! reads as a YAML tag; {_QUOTE}")
        if len(location) > MAX_DEPTH:
            self.fail(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        before = self.size
        self.size += 8
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, location)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.node(child, (*location, n)) for n, child in enumerate(takewhile(_within, self.events))]
        else:
            value = self.mapping(location)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def scalar(self, event: Any, location: Location) -> str | None:
        self.size += len(event.value)
        if self.strict and location:
            self.require_whole(event, location)
        if event.style or event.tag:
            return str(event.value)
        if location and location[-1] in _PROSE and event.end_mark.line < len(self.source):
            tail = self.source[event.end_mark.line][event.end_mark.column :]
            if re.match(r" +#\S", tail):
                self.fail(event, _as_comment(tail))
        return None if event.value in _NULLS else str(event.value)

    def require_whole(self, event: Any, location: Location) -> None:
        """Fail if what YAML takes for a comment or an anchor may be a part of this text."""
        end, first = event.end_mark, self.lines[location] - 1
        tail = "" if event.style else "".join(self.source[end.line : end.line + 1])[end.column :]
        # The shell would drop the rest of a command too, unless the # stands within its quotes.
        if location[-1] in _COMMANDS and "#" in tail and re.search("['\"]", _QUOTED.sub("", event.value)):
            self.fail(event, f"YAML would drop {tail.strip()[:30]!r} as a comment; {_QUOTE}")
        if location[-1] in _COMMANDS and "\n" not in event.value and "\xa0" in _QUOTED.sub("", event.value):
            self.fail(event, "a no-break space stands where the shell needs a plain one; retype it")
        in_table = location[-2:-1] in (("files",), ("definition",)) and isinstance(location[-1], str)
        if not (in_table or location[-1] in _PROSE or location[-1] in _MORE_PROSE):
            return
        if event.anchor:
            self.unaliased[event.anchor] = event
        if event.style in ("'", '"'):
            return
        key_line, *between = self.source[first : max(event.start_mark.line, first + 1)]
        indent = len(key_line) - len(key_line.lstrip(" -"))
        if event.start_mark.line > first:
            tail = key_line.partition(":")[2] + tail
        if "#" in tail and not _COMMENT.match(tail):
            self.fail(event, _as_comment(tail))
        below = self.source[end.line + (not event.style) :][:20] if "#" not in tail else []
        for line in (*between, *takewhile(lambda line: line.lstrip()[:1] in ("", "#"), below)):
            if line.lstrip().startswith("#") and line.index("#") > indent:
                remedy = "write the text as a block after `|`, evenly indented, or outdent the comment"
                self.fail(event, f"YAML would drop the line {line.strip()[:30]!r} as a comment; {remedy}")

    def mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in takewhile(_within, self.events):
            if not isinstance(event, yaml.ScalarEvent):
                self.fail(event, f"a key must be plain text; if this is a value, {_QUOTE}")
            key, inner = event.value, (*location, event.value)
            if key in own:
                self.fail(event, f"{key} is given twice (first on line {self.lines[inner]}); keep one")
            self.lines[inner] = _line(event)
            self.size += len(key)
            own[key] = self.node(next(self.events), inner)
        if isinstance(own.get("<<"), dict):
            return {**own.pop("<<"), **own}
        return own

    def fail(self, event: Any, message: str) -> NoReturn:
        raise InvalidFile(Problem(self.path, _line(event), message))
