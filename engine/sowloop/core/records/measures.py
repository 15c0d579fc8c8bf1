"""How well the checks test a change: which of its statements they run, and which planted faults they catch."""

from sowloop.core.encoding import Count, Digest, Record


class SourceLine(Record):
    """A line of the deliverable."""

    path: str
    line: Count


class MeasuredLines(Record):
    """The changed lines of one file that hold a part of a statement, by whether a check ran that statement."""

    path: str
    run: tuple[Count, ...] = ()
    unrun: tuple[Count, ...] = ()  # a line that holds statements of both sorts is here


class PlantedFault(Record):
    """One small fault in a changed statement. The Nth of a witness is tried by the runs numbered N on `mutant`."""

    path: str
    line: Count
    fault: str  # such as "* became +"
    patch: Digest  # from the deliverable to the tree with the fault
    checks: tuple[str, ...] = ()  # those that ran on that tree
    void: bool = False  # it counts neither way, since it did not compile or its runs were not all made


class Measures(Record):
    """What was measured of one deliverable."""

    statements: Count = 0  # that changed
    unrun: tuple[SourceLine, ...] = ()  # those of them that no check ran
    lines: tuple[MeasuredLines, ...] = ()  # the same by line, for a diff to show
    instrumented: Digest | None = None  # the patch from the deliverable to the tree that showed this
    faults: tuple[PlantedFault, ...] = ()
    unmeasured: str = ""  # what could not be measured, and why

    @property
    def patches(self) -> tuple[str, ...]:
        """The blobs that it names. Each quotes the deliverable, so it is as private as that is."""
        return (*filter(None, [self.instrumented]), *(fault.patch for fault in self.faults))
