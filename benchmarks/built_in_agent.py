"""One scripted three-step fix (read, edit, test, then hand in), by the built-in agent and by mini-swe-agent.

Ours is a whole `sowloop tick` on a fresh repository, with nothing cached: the sandbox, a pytest goal and guard on the
base and on the deliverable, and a signed witness. The peer runs pytest once, unconfined. Memory is the peak of the
resident sets of all of a run's processes added together, sampled in runs of its own.
"""

import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from agents.peer import mini_swe_agent
from agents.scripted import ScriptedModel, call
from common import SOWLOOP, report, scratch_world, seconds
from world import PYTEST, TOOLCHAIN, check

ROUNDS = 3
TASK = "Make add() in src/calc.py add."
FILES = {
    ".gitignore": "__pycache__/\n",
    "pytest.ini": "[pytest]\npythonpath = src\n",
    "src/calc.py": "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n",
    "tests/test_add.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    "tests/test_neg.py": "from calc import neg\n\n\ndef test_neg():\n    assert neg(2) == -2\n",
}

Measure = Callable[[list, Path, dict | None], float]


def wall(command: list, cwd: Path, env: dict | None) -> float:
    return seconds(lambda: subprocess.run(command, cwd=cwd, env=env, check=True, capture_output=True, input=b""))


def megabytes(command: list, cwd: Path, env: dict | None) -> float:
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, peak = psutil.Popen(command, cwd=cwd, env=env, **quiet), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            # Between vfork and exec a child shows its parent's memory as its own.
            children = [child for child in process.children(recursive=True) if child.cmdline() != process.cmdline()]
            peak = max(peak, sum(each.memory_info().rss for each in (process, *children)))
        time.sleep(0.01)
    return peak / 2**20


def ours(measure: Measure) -> float:
    mend = call("edit_file", path="src/calc.py", old="a - b", new="a + b")
    script = (call("read_file", path="src/calc.py"), mend, call("run_checks"), call("finish", summary="It adds."))
    with scratch_world(files=FILES) as world, ScriptedModel(*script) as model:
        world.sow(contract=[check("suite", PYTEST, report="junit")], grants={"read": TOOLCHAIN})
        world.item(task=TASK, checks=[check("adds", f"{PYTEST} tests/test_add.py", report="junit")])
        world.agent(api="openai", base_url=model.url, model="scripted", price={"input": 1, "output": 1})
        measured = measure([SOWLOOP, "tick"], world.root, None)
        assert (world.orders()[-1].ruling.verdict, len(model.requests)) == ("accepted", 4)
        return measured


def peers(measure: Measure) -> float:
    script = ("cat src/calc.py", "sed -i 's/a - b/a + b/' src/calc.py", PYTEST.replace("$SOWLOOP_REPORT", "../report"))
    with (
        scratch_world(files=FILES, governed=False) as world,
        mini_swe_agent(TASK, script, world.folder) as (command, env),
    ):
        measured = measure(command, world.root, env)
        assert 'failures="0"' in (world.folder / "report").read_text()
        return measured


def compare(what: str, measure: Measure, rounds: int, goal: float, unit: str) -> None:
    pairs = [(ours(measure), peers(measure)) for _ in range(rounds)]  # in turn, so that both meet the same load
    mine, theirs = map(statistics.median, zip(*pairs, strict=True))
    note = f"{mine:.1f} {unit} against {theirs:.1f} {unit}"
    report(f"A three-step fix against mini-swe-agent: {what}", mine / theirs, goal, note=note)


if __name__ == "__main__":
    compare("wall time", wall, ROUNDS, 0.5, "s")
    compare("peak memory", megabytes, 1, 0.333, "MB")
