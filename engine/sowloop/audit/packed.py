"""A table for the auditor's fold, which may come to hold every item of a long log."""

from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from typing import Any

import msgspec

from sowloop.model.fold import R

_AT_HAND = 256


class Packed(MutableMapping[str, R]):
    """Keeps the rows that were written last as they are, and the rest as JSON, which takes a fraction of the memory."""

    def __init__(self, name: str, kind: type[R]) -> None:
        self._kind = kind
        self._fresh: OrderedDict[str, R] = OrderedDict()
        self._packed: dict[str, bytes] = {}

    def __getitem__(self, key: str) -> R:
        return self._fresh[key] if key in self._fresh else msgspec.json.decode(self._packed[key], type=self._kind)

    def __contains__(self, key: object) -> bool:
        return key in self._fresh or key in self._packed

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __setitem__(self, key: str, row: R) -> None:
        self._packed.pop(key, None)
        self._fresh[key] = row
        self._fresh.move_to_end(key)
        if len(self._fresh) > _AT_HAND:
            oldest, stale = self._fresh.popitem(last=False)
            self._packed[oldest] = msgspec.json.encode(stale)

    def __delitem__(self, key: str) -> None:
        del (self._fresh if key in self._fresh else self._packed)[key]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._packed, *self._fresh])

    def __len__(self) -> int:
        return len(self._packed) + len(self._fresh)
