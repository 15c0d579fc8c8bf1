"""A full audit of a long log, against securesystemslib only verifying the same envelopes; and one of new records."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / ".tools/verifiers-python"))

import psutil
from securesystemslib.dsse import Envelope as StockEnvelope
from securesystemslib.signer import SSlibKey

from common import SOWLOOP, report, seconds
from long_log import Writer, grow, one_approved_item


def audit(log, owner):
    """Wall seconds, CPU seconds, and the most megabytes that its processes held together."""
    began, peak, before = time.perf_counter(), 0, os.times()
    command = [SOWLOOP, "audit", "--json", "--owner", f"{owner}.pub"]
    with psutil.Popen(command, cwd=log.folder.parent, stdout=subprocess.PIPE) as process:
        while True:
            try:
                said = json.loads(process.communicate(timeout=0.5)[0])
                break
            except subprocess.TimeoutExpired:
                with contextlib.suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children())))
    assert (said["findings"][:3], said["records"]) == ([], log.checkpoint().size), said["findings"][:3]
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - began, cpu, peak / 1e6


def audit_of_new_records(world, writer):
    """The median CPU seconds to audit 100 more records, for an auditor who has kept the audit of all before them."""
    command = [SOWLOOP, "audit", "--json", "--owner", f"{world.owner}.pub", "--keep", world.folder / "kept"]
    taken = []
    for _ in range(6):
        before = sum(os.times()[2:4])
        said = json.loads(subprocess.run(command, cwd=writer.log.folder.parent, capture_output=True).stdout)
        taken.append(sum(os.times()[2:4]) - before)
        assert said["ok"], said["findings"][:3]
        grow(world, writer, writer.tree.size + 100)
    assert 100 <= said["records"] - said["verified_earlier"] <= 102
    (world.folder / "kept").unlink()
    return statistics.median(taken[1:])


def verify_envelopes(log, public):
    key = SSlibKey(public.fingerprint, "ed25519", "ed25519", {"public": public.raw.hex()})
    for line in log.lines(log.checkpoint().size):
        StockEnvelope.from_dict(json.loads(line.data)).verify([key], 1)


def main(size=100_000):
    with one_approved_item() as world:
        writer = Writer(world, world.folder / "long")
        grow(world, writer, size // 100)
        short = audit_of_new_records(world, writer)
        grow(world, writer, size // 10)
        _, tenth, _ = audit(writer.log, world.owner)
        grow(world, writer, size)
        wall, cpu, megabytes = audit(writer.log, world.owner)
        began = time.process_time()
        stock = seconds(lambda: verify_envelopes(writer.log, writer.engine.public))
        stock_cpu = time.process_time() - began
        note = f"{wall:.1f} s against {stock:.1f} s"
        report(f"Audit of {size:,} records / securesystemslib verifying their envelopes", wall / stock, 1, note=note)
        note = f"{cpu:.1f} s against {stock_cpu:.1f} s"
        report("The same in CPU time, of which two cores give twice as much", cpu / stock_cpu, 2, note=note)
        report("Memory of that audit, all processes (PSS)", megabytes, 200, unit="MB")
        report(f"That audit / one of {size // 10:,} records, in CPU time", cpu / tenth, 11)
        long = audit_of_new_records(world, writer)
        note = f"{long:.2f} s against {short:.2f} s"
        report(
            f"Audit of 100 new records after {size:,} / after {size // 100:,}, in CPU time", long / short, 2, note=note
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
