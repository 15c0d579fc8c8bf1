"""Say what became of each planted fault, from the runs in a witness."""

from typing import Literal

from sowloop.core.records.evidence import Evidence
from sowloop.core.records.measures import PlantedFault
from sowloop.core.rules.observation import Observation, Observe
from sowloop.core.terms.contract import Contract

Outcome = Literal["caught", "survived", "invalid"]


def outcome(honest: Observation, faulty: Observation) -> Outcome:
    """Compare a check's run on a planted fault with its run on the deliverable. A fault that hangs is caught."""
    before, after = honest.tests, faulty.tests
    more = len(after.failed) > len(before.failed) and not faulty.run.only  # a chosen file may be one that it skips
    fails = more or not set(before.passed).isdisjoint(after.failed)
    if fails or faulty.run.cut in ("time", "memory", "processes", "disk"):
        return "caught"
    if faulty.mishap or set(after.unloaded).difference(before.unloaded):
        return "invalid"
    if faulty.check.report:  # its exit code may be a linter's
        return "caught" if len(after.errors) > len(before.errors) or after.partial > before.partial else "survived"
    return "caught" if faulty.run.exit and not honest.run.exit else "survived"


def caught(contract: Contract, evidence: Evidence, observe: Observe) -> list[PlantedFault]:
    """Return the planted faults that a check caught."""
    return _having("caught", contract, evidence, observe)


def survived(contract: Contract, evidence: Evidence, observe: Observe) -> list[PlantedFault]:
    """Return the planted faults that no check noticed. One that didn't compile or load is not among them."""
    return _having("survived", contract, evidence, observe)


def _having(wanted: Outcome, contract: Contract, evidence: Evidence, observe: Observe) -> list[PlantedFault]:
    checks = {check.id: check for check in contract.checks_for(evidence.change.changed, evidence.closed)}
    found = []
    for number, fault in enumerate(evidence.measures.faults if evidence.measures else ()):
        tried = (checks[id] for id in fault.checks if id in checks and not fault.void)
        outcomes = {outcome(observe(check, "deliverable", 0), observe(check, "mutant", number)) for check in tried}
        if wanted in outcomes and (wanted == "caught" or len(outcomes) == 1):
            found.append(fault)
    return found
