"""What the benchmarks share. Each prints ratios from one run, since absolute times say little about another machine."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile the package again

from world import World

SOWLOOP = str(Path(sys.executable).with_name("sowloop"))


@contextmanager
def scratch_world(**options: object) -> Iterator[World]:
    with tempfile.TemporaryDirectory(prefix="sowloop-benchmark-") as folder:
        yield World(Path(folder), **options)


def seconds(work: Callable[[], object], times: int = 1) -> float:
    """The median wall time."""
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def command_seconds(*command: str | Path, cwd: Path | None = None, times: int = 1) -> float:
    return seconds(lambda: subprocess.run(command, cwd=cwd, check=True, capture_output=True), times)


def cpu_in_turns(*commands: tuple[str, ...], cwd: Path, times: int = 41) -> list[float]:
    """The median CPU seconds of each command. They take turns, so that other load falls on all alike."""

    def cpu(command: tuple[str, ...]) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=cwd, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    rounds = [list(map(cpu, commands)) for _ in range(times)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def python_start() -> float:
    return command_seconds(sys.executable, "-c", "pass", times=21)


def report(work: str, measured: float, goal: float, *, at_least: bool = False, unit: str = "x", note: str = "") -> None:
    met = measured >= goal if at_least else measured <= goal
    bound = f"{'at least' if at_least else 'at most'} {goal:g} {unit}"
    print(f"| {work} | {bound} | {measured:.2f} {unit} | {'met' if met else 'missed'} | {note} |", flush=True)
