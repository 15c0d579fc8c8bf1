"""Take secrets out of what is stored or shown.

It guards against accidents: an error that quotes a token, a summary that repeats one. A program that holds a secret can
always spell it in a way of its own.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from sowloop.model.data import Record

T = TypeVar("T")

SHORTEST_SECRET = 8  # a shorter value is a setting, or the stand-in key of a local server, and matches ordinary words


class Redactor:
    """Puts REDACTED_NAME for the secret of each name: one word, which breaks no JSON or YAML that it stands in."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self.secrets = secrets
        self._marks = {
            spelling.encode(errors="surrogateescape"): f"REDACTED_{name}".encode()
            for name, value in secrets.items()
            for spelling in _spellings(value)
        }
        longest_first = sorted(self._marks, key=len, reverse=True)  # one may hold another
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)) or b"(?!)")

    def __call__(self, value: T) -> T:
        """Bytes, text, or plain data that holds them. Text also loses any lone surrogate, which UTF-8 can't carry."""
        redacted: T = self._redacted(value)
        return redacted

    def _redacted(self, value: Any) -> Any:
        match value:
            case bytes():
                return self._pattern.sub(lambda found: self._marks[found[0]], value) if self._marks else value
            case str():
                return self(value.encode(errors="replace")).decode(errors="replace")
            case Record():
                return value.but(**{name: self(getattr(value, name)) for name in value.__struct_fields__})
            case dict():
                return {key: self(inner) for key, inner in value.items()}
            case list() | tuple():
                return tuple(map(self, value))
        return value


def _spellings(secret: str) -> Iterator[str]:
    """As it is, in JSON and in a URL. Also each line of it alone, since YAML and logs indent the lines of a key."""
    for text in {secret, *map(str.strip, secret.splitlines())}:
        if len(text.strip()) >= SHORTEST_SECRET:
            yield from (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
            yield quote(text, safe="", errors="surrogateescape")
