"""A check as the rules see it, wherever it was declared."""

from typing import Literal, Self

from msgspec import Struct

from sowloop.core.encoding import Count, Record
from sowloop.core.terms.schema import CheckSpec, ReportFormat, Role, SowCheck

Origin = Literal["sow", "item", "ontology", "closed"]


class ClosedGoal(Record):
    """The goal of an item that was closed lately, which a change must not undo."""

    id: str  # ITEM/CHECK
    run: str
    report: ReportFormat | None = None
    timeout_ms: Count
    sealed: bool = False  # an owner signed it, under this same SOW, so it gets what the SOW grants


class Check(Struct, frozen=True, gc=False):
    """A command whose result bears on a verdict, with its role and where it was declared."""

    id: str
    role: Role
    origin: Origin
    sealed: bool  # an owner signed it
    covers: tuple[str, ...]
    run: str = ""
    report: ReportFormat | None = None
    timeout: float = 600
    repeat: int = 1
    hidden: tuple[str, ...] = ()
    violated_by: str | None = None
    forbids: tuple[str, ...] = ()  # in place of a command: phrasings that no added line may hold
    selectable: tuple[str, ...] = ()  # globs of the test files that `run_selected` can be given
    run_selected: str = ""

    @classmethod
    def of(
        cls,
        spec: CheckSpec,
        id: str,
        role: Role,
        origin: Origin,
        covers: tuple[str, ...],
        *,
        sealed: bool = True,
        hidden: tuple[str, ...] = (),
    ) -> Self:
        """Return the check that a SOW, an item or a constraint declares."""
        select = spec.select if isinstance(spec, SowCheck) else None
        return cls(
            id,
            role,
            origin,
            sealed,
            covers,
            spec.run,
            spec.report,
            spec.timeout,
            spec.repeat,
            hidden,
            spec.violated_by,
            selectable=select.files if select else (),
            run_selected=select.run if select else "",
        )
