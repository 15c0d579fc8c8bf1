"""A Node package, as its package.json describes it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from sowloop.admin.survey.checkout import Checkout

# Not a call that runs the script of that name in other packages.
_CALL = re.compile(r"\b(?:npm|pnpm|yarn)(?: run)? (\w[\w:.-]*)(?![\w:.-]|[^&|;]* (?:--workspace|-w|-r\b))(?: --(?= ))?")
_MAX_CALLS = 4


@dataclass(frozen=True, eq=False)
class Package:
    folder: str  # empty, or ends in a slash
    manifest: dict[str, Any]

    @classmethod
    def read(cls, checkout: Checkout, folder: str) -> Self:
        try:
            manifest = json.loads(checkout.text(f"{folder}package.json"))
        except (ValueError, RecursionError):
            manifest = {}
        return cls(folder, manifest if isinstance(manifest, dict) else {})

    def script(self, name: str, calls: int = _MAX_CALLS) -> str:
        """With the scripts that it calls spelled out."""
        text = str(self._table("scripts").get(name, ""))
        return _CALL.sub(lambda call: self.script(call[1], calls - 1) or call[0], text) if calls else text

    @property
    def dependencies(self) -> set[str]:
        return {name for key in ("dependencies", "devDependencies", "peerDependencies") for name in self._table(key)}

    @property
    def entries(self) -> list[str]:
        """The files by which other packages import this one."""
        named = _strings([self.manifest.get(key) for key in ("main", "module", "exports")])
        return [self.folder + path.removeprefix("./") for path in named]

    def needs(self, members: list["Package"]) -> list["Package"]:
        """The members that it depends on, directly or not, and itself. Each stands after those that it needs."""
        seen, ordered = set(), []

        def visit(package: Package) -> None:
            seen.add(package)
            for member in members:
                if member not in seen and str(member.manifest.get("name")) in package.dependencies:
                    visit(member)
            ordered.append(package)

        visit(self)
        return ordered

    def _table(self, key: str) -> dict[str, Any]:
        return table if isinstance(table := self.manifest.get(key), dict) else {}


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
