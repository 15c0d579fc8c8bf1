"""What finding flags adds to a work order, beyond its extra runs of a check. Loading the parsers is counted."""

import sys
import time
from subprocess import run
from unittest.mock import patch

from common import report, scratch_world
from sowloop import analysis
from sowloop.checks.runner import CheckRunner
from world import PYTEST, TOOLCHAIN, check

SIZES = {"a small file": 1, "a file of 2,000 lines": 500}


def timed(function, spent):
    def wrapper(*args, **options):
        began = time.perf_counter()
        result = function(*args, **options)
        spent.append(time.perf_counter() - began)
        return result

    return wrapper


def measure(name):
    spare = "".join(f"\n\ndef scale_{n}(a):\n    return a * {n}\n" for n in range(SIZES[name]))
    files = {
        ".gitignore": "__pycache__/\n",
        "pytest.ini": "[pytest]\npythonpath = src\n",
        "src/calc.py": f"def add(a, b):\n    return a - b\n{spare}",
        "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    }
    finding, running, whole = [], [], []
    with scratch_world(files=files) as world:
        world.sow(contract=[check("suite", PYTEST, report="junit")], grants={"read": TOOLCHAIN})
        world.item(checks=[check("adds", f"{PYTEST} -k add", report="junit")])
        world.agent("sed -i 's/a - b/a + b/' src/calc.py")
        with (
            patch("sowloop.executor.local.find_flags", timed(analysis.find_flags, finding)),
            patch.object(CheckRunner, "run_variant", timed(CheckRunner.run_variant, running)),
        ):
            timed(world.run, whole)("tick")
        assert (world.orders()[-1].ruling.verdict, len(running)) == ("accepted", 1)
    added = 100 * (sum(finding) - sum(running)) / (sum(whole) - sum(finding))
    note = f"the extra run adds {sum(running) / (sum(whole) - sum(finding)):.0%}"
    report(f"Flags, on a one-line fix to {name}", added, 10, unit="%", note=note)


if sys.argv[1:]:
    measure(sys.argv[1])
else:
    for name in SIZES:
        run([sys.executable, __file__, name], check=True)  # a process each, so that each loads the parsers
