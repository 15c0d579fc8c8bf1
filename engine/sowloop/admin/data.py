"""Read a project's YAML, TOML and JSON leniently: what is missing, malformed or of another shape counts as empty."""

import json
import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import yaml

MAX_ENTRIES = 500
_NAME = re.compile(r" *[A-Za-z_][A-Za-z0-9_]* *")


def load(name: str, text: str) -> dict[str, Any]:
    """Parse a file by the end of its name. In YAML, every scalar is text.

    The project's own YAML reader would refuse the tags that other tools define, such as GitLab's `!reference`.
    """
    try:
        if name.endswith((".yml", ".yaml")):
            return table(yaml.load(text, yaml.BaseLoader))
        return table(json.loads(text) if name.endswith(".json") else tomllib.loads(text))
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}


def table(value: object, *keys: str) -> dict[str, Any]:
    """Return the mapping under these keys, with any that YAML merges into it."""
    found = value if isinstance(value, dict) else {}
    for merged in entries(found.get("<<")):
        found = {**merged, **found} if isinstance(merged, dict) else found
    return table(found.get(keys[0]), *keys[1:]) if keys else found


def entries(value: object) -> list[Any]:
    """Return a list's entries, with those of the lists within it. Any other value stands for a list of one."""

    def flat(value: object, depth: int) -> Iterator[object]:
        if not isinstance(value, list) or not value or depth == 3:
            yield None if isinstance(value, list) else value
        else:
            yield from (entry for inner in value for entry in flat(inner, depth + 1))

    return [entry for entry in islice(flat(value, 0), MAX_ENTRIES) if entry is not None]


def texts(value: object) -> list[str]:
    """Return the text, or the texts, of a value."""
    return [entry for entry in entries(value) if isinstance(entry, str)]


def text(value: object) -> str:
    """Return a value if it is text, and otherwise none."""
    return value if isinstance(value, str) else ""


def variables(value: object) -> dict[str, str]:
    """Return variables that are given as a mapping, or as a list of NAME=VALUE."""
    pairs = [*table(value).items(), *(entry.split("=", 1) for entry in texts(value) if "=" in entry)]
    return {name.strip(): its.strip() for name, its in pairs if isinstance(its, str) and _NAME.fullmatch(name)}
