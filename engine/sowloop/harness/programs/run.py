"""Runs a command agent or an agent CLI in the sandbox, and says how it ended."""

import re
import shlex
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from sowloop.harness.assignment import Assignment, Result
from sowloop.harness.keys import metered, uses_login
from sowloop.harness.programs.presets import PRESETS, Endpoint, variables
from sowloop.harness.readiness import uninstalled, unready
from sowloop.harness.tracer import Tracer
from sowloop.model.document import MAX_BYTES
from sowloop.model.evidence import Conduct
from sowloop.model.text import clip
from sowloop.sandbox.launch import Outcome
from sowloop.settings.agents import Agent
from sowloop.store.files import read_untrusted

if TYPE_CHECKING:  # a plain command needs neither, nor the HTTP client behind them
    from sowloop.harness.programs.events import Events
    from sowloop.harness.programs.gateway import Gateway

GRACE = 3.0  # seconds for a program to exit by itself, once it has nothing left to do
MAX_SHOWN = 20_000  # characters of its output that stand in the trace

LOGIN_WARNING = (
    "the agent was lent a copy of its login file; a refresh token works once, "
    "so a refresh in the sandbox can log this machine out"
)


class _Reaper:
    """Ends a program that lingers."""

    def __init__(self) -> None:
        self.fired = threading.Event()
        self._timers: dict[str, threading.Timer] = {}

    def set(self, reason: str, armed: bool) -> None:
        if armed and reason not in self._timers:
            self._timers[reason] = timer = threading.Timer(GRACE, self.fired.set)
            timer.daemon = True
            timer.start()
        elif not armed and reason in self._timers:
            self._timers.pop(reason).cancel()


def run_program(assignment: Assignment, agent: Agent, tracer: Tracer) -> Result:
    site, sow = assignment.site, assignment.contract.sow
    if problem := uninstalled(agent, assignment.settings.path) or unready(agent, sow):
        return Result(Conduct(halt="agent_fault", message=problem))
    prompt = tracer.redact(assignment.prompt).encode()
    (site.scratch / "prompt.md").write_bytes(prompt)
    tracer.conceal(site.redact.secrets)  # a program has them all in its environment
    env = {
        "SOWLOOP_PROMPT": str(site.seen_scratch / "prompt.md"),
        "SOWLOOP_OUTBOX": str(site.seen_scratch / "outbox"),
        "SOWLOOP_ITEM": assignment.item,
        "SOWLOOP_ATTEMPT": str(assignment.attempt),
    }
    command, login, reaper = agent.command or "", uses_login(agent, sow), _Reaper()
    gateway = endpoint = events = None
    if metered(agent, sow):
        from sowloop.harness.programs.gateway import Gateway

        gateway = Gateway(agent, sow.budget, assignment.meter, tracer, lambda: reaper.set("refused", True))
        endpoint = Endpoint(gateway.url, gateway.token)
        env |= variables(agent, endpoint) | ({"SOWLOOP_MODEL": agent.model} if agent.model else {})
    if agent.cli:
        from sowloop.harness.programs.events import Events

        events = Events(agent.cli, tracer, lambda ended: reaper.set("result", ended))
        start = PRESETS[agent.cli].start(agent, site.seen_scratch / agent.cli, endpoint)
        _furnish(site.scratch / agent.cli, start.files | (_login(agent.cli, tracer) if login else {}))
        command, env = f"exec {shlex.join([agent.cli, *start.arguments, *agent.args])}", env | start.env
    with ExitStack() as stack:
        outcome = site.run(
            command,
            timeout=sow.budget.time,
            env=env,
            stdin=prompt,
            services=stack.enter_context(gateway.open()) if gateway else {},
            network=PRESETS[agent.cli].hosts if agent.cli and login else (),
            watch=events.watch if events else None,
            cancel=reaper.fired,
        )
    output = tracer.redact(outcome.output.decode(errors="replace"))
    if events and login:
        tracer.add("model", role="player", model=agent.model or "", text="by the CLI's own count", usage=events.usage)
    # A script whose last command is missing exits 127 too. If it changed anything, it did start.
    idle = outcome.exit in (126, 127) and site.tree() == site.workspace.tree
    conduct = Conduct(halt="cancelled") if site.cancel.is_set() else _ending(outcome, output, idle, gateway, events)
    if output.strip() and not (events and conduct.stop == "finished"):  # its events have said it all
        tracer.add("output", text=clip(output, MAX_SHOWN))
    conduct = conduct.but(
        model=agent.model or (tracer.redact(gateway.model) if gateway else ""),
        login=login,
        hosts=outcome.hosts,
        output=assignment.blobs.put(output.encode()),
        notes=(LOGIN_WARNING,) if login else (),
    )
    return Result(conduct, read_untrusted(site.scratch / "outbox", MAX_BYTES) or b"")


def _login(cli: str, tracer: Tracer) -> dict[str, str]:
    """A copy, which is never read back: what the agent writes there must not reach the host."""
    text = (Path.home() / PRESETS[cli].login).read_text(errors="replace")
    tokens = re.findall(r'"[^"]*(?:token|key|refresh|access|secret)[^"]*"\s*:\s*"([^"]+)"', text, re.I)
    tracer.conceal({f"LOGIN_{number}": token for number, token in enumerate(tokens)})
    return {PRESETS[cli].lent_as: text}


def _furnish(folder: Path, files: dict[str, str]) -> None:
    folder.mkdir(mode=0o700)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _ending(outcome: Outcome, output: str, idle: bool, gateway: "Gateway | None", events: "Events | None") -> Conduct:
    if gateway and gateway.ending:
        return gateway.ending
    reaped = outcome.cut == "cancelled"
    failed = bool(events and events.error) or (outcome.exit != 0 and not reaped)
    # Where there is a gateway, only its word counts: a process that the agent starts could write an event.
    witness = gateway or events
    if witness and witness.failure and (failed or events):
        from sowloop.harness.models.refusals import fault

        return fault(witness.failure)
    if outcome.cut == "time":
        return Conduct(stop="time_limit")
    if outcome.cut and not reaped:
        return Conduct(stop="crashed", message=f"the agent passed its limit on {outcome.cut}")
    if not failed:
        return Conduct(stop="finished", message=events.summary if events else "")
    said = events.error if events and events.error else clip(output.strip(), 400)
    started = gateway.replies if gateway else events and events.seen
    if not started and (events or idle):
        return Conduct(halt="agent_fault", message=f"the agent couldn't start: {said}")
    return Conduct(
        stop="crashed", message=events.error if events and events.error else f"the agent exited with {outcome.exit}"
    )
