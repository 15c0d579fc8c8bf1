"""A queue of 200 proposals at the end of a log of 100,000 records, against the same at the end of 1,000.

Of each log, a twentieth is approved work and the rest is refusals, each of another item, which are quicker to make.
The cache is built before the clock starts, as the loop would have left it.
"""

import copy
import json
import subprocess
import sys

from common import SOWLOOP, command_seconds, report, seconds
from long_log import Writer, grow, one_approved_item
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Refusal
from web.serving import served

PROPOSALS, SHORT = 200, 1_000


def measure(world, size):
    """Seconds for `proposals`, and for the inbox's page."""
    long = copy.copy(world)
    long.root = world.folder / str(size)
    writer = Writer(world, long.root)
    grow(world, writer, size // 20)
    refusal = Entry.sign(world.entries()[-1].place, Refusal(item="ITEM", reason="invalid", message="?"), writer.engine)
    while writer.tree.size < size - 2 * PROPOSALS:
        writer.record(refusal, {"ITEM": f"refused-{writer.tree.size}"})
    grow(world, writer, writer.tree.size + 2 * PROPOSALS, approved=False)
    long.git("init", "-q")
    listed = subprocess.run([SOWLOOP, "proposals", "--json"], cwd=long.root, check=True, capture_output=True).stdout
    assert len(json.loads(listed)["proposals"]) == PROPOSALS
    command = command_seconds(SOWLOOP, "proposals", cwd=long.root, times=5)
    with served(long) as client:
        assert f"{PROPOSALS} proposals" in client.page("/")
        return command, seconds(lambda: client.page("/"), times=5)


def main(size=100_000):
    with one_approved_item() as world:
        short, long = measure(world, SHORT), measure(world, size)
    for work, before, after in zip(("`proposals`", "The inbox's page"), short, long, strict=True):
        note = f"{after:.2f} s against {before:.2f} s, with {PROPOSALS} open proposals"
        report(f"{work} at {size:,} records / at {SHORT:,}", after / before, 2, note=note)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
