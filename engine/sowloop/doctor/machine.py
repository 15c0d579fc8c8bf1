"""Try the sandbox, the keys and the agents."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sowloop.agents.permissions.surface import surface
from sowloop.agents.readiness import uninstalled, unready
from sowloop.core.errors import MachineFault, SowloopError
from sowloop.core.terms.schema import Sow
from sowloop.doctor.finding import DoctorFinding, Status, last_lines
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.sandbox import open_sandbox
from sowloop.sandbox.launch import Launch
from sowloop.settings import Agent, Settings
from sowloop.store.ssh import OwnerKey
from sowloop.workspace import grants
from sowloop.workspace.manager import WorkspaceManager

_PROGRAM = re.compile(r"\s*(?:\w+=[^\s'\"]*\s+)*([\w./~-]+)(?:\s|;|$)")


def try_sandbox(settings: Settings, *, needed: bool) -> DoctorFinding:
    """Try to open the sandbox. If no work here needs it, a failure is only a warning."""
    try:
        return DoctorFinding("sandbox", "ok", open_sandbox(settings.path).name)
    except MachineFault as fault:
        message, _, remedy = str(fault).partition("\n")
        return DoctorFinding("sandbox", "failed" if needed else "warning", message, remedy)


def try_keys(index: LogIndex, given: str | None) -> Iterator[DoctorFinding]:
    """Check that the engine has the log's key, and that the user's key is an owner's."""
    try:
        yield DoctorFinding("key", "ok", f"the engine signs with {LogWriter(index).signer().public.fingerprint}")
    except SowloopError as error:
        yield DoctorFinding("key", "failed", str(error))
        return
    # An owner may well sign on another machine, so the loop doesn't need this key.
    try:
        key = OwnerKey.find(given, index.project.git)
        public = key.public
    except SowloopError as error:
        yield DoctorFinding("key", "warning", str(error))
        return
    if str(public) in index.keyring.owners:
        yield DoctorFinding("key", "ok", f"{key.source} is an owner's")
    else:
        remedy = "name yours with --key or $SOWLOOP_KEY"
        yield DoctorFinding("key", "warning", f"{key.source} is not an owner's", remedy)


def try_agent(workspaces: WorkspaceManager, name: str, sow: Sow, base: str) -> DoctorFinding:
    """Check that an agent is installed, has a key, can be held to the permissions, and starts in the sandbox."""
    settings = workspaces.settings
    agent = settings.agents[name]
    refused = surface(name, settings, sow).unenforceable
    problem = uninstalled(agent, settings.path) or unready(agent, sow) or next(iter(refused), None)
    if problem:
        finding = DoctorFinding("agent", "failed", f"{name}: {problem}")
    else:
        finding = _start(workspaces, name, agent, sow, base)
    # Work goes on without an agent that only some items name.
    writes_tests = name == settings.test_writer and sow.independent_tests != "off"
    reviews = name == settings.reviewer and sow.validation == "reviewer"
    spare = finding.status == "failed" and settings.agent not in (name, None) and not (writes_tests or reviews)
    return replace(finding, status="warning") if spare else finding


def _start(workspaces: WorkspaceManager, name: str, agent: Agent, sow: Sow, base: str) -> DoctorFinding:
    """Ask an agent CLI for its version. A command agent is only looked for, since running it would start work."""
    program = _PROGRAM.match(agent.command or "")
    if agent.cli:
        command, said = f"{agent.cli} --version", "starts in the sandbox"
    elif program:
        command, said = f"command -v {program[1]} || exit 127", "is found in the sandbox"
    else:
        return DoctorFinding("agent", "ok", f"{name} is configured")
    settings = workspaces.settings
    mounts = grants.readable(workspaces, sow.grants)
    with workspaces.workspace(base) as workspace:
        launch = Launch(command, workspace.folder, workspaces.root, 60, settings.limits, mounts, settings.env)
        outcome = open_sandbox(settings.path, unsandboxed=sow.grants.unsandboxed).run(launch)
    if outcome.exit:
        remedy = "add its folder to `path` in sowloop.yaml, or what it needs to `grants.read`"
        what = agent.cli or command.split()[2]
        status: Status = "warning" if sow.setup else "failed"  # setup may yet install it
        message = f"{name}: {what} can't start in the sandbox"
        return DoctorFinding("agent", status, message, remedy, last_lines(outcome.output))
    return DoctorFinding("agent", "ok", f"{name} {said}: {' '.join(last_lines(outcome.output, 1))}")
