"""The operator's commands that run the loop and control it. `status` and `trace` have modules of their own."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path
from types import FrameType
from typing import Literal

import click
from click import argument, option

from sowloop.admin.service import crontab_line, systemd_unit
from sowloop.cli.options import FILE, PATH, command, json_option
from sowloop.cli.output import complain, say, say_block, say_json, say_next
from sowloop.cli.progress import showing
from sowloop.core.errors import BadUsage, InvalidFile, needing
from sowloop.core.schedule import occurrences
from sowloop.core.terms.config import nearest
from sowloop.core.text import count
from sowloop.executor.job import Executor
from sowloop.executor.local import on_this_machine
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.scheduler.control import LoopControl
from sowloop.scheduler.pausing import control
from sowloop.scheduler.tick import tick
from sowloop.settings import TASK_QUEUE, Settings, check_address
from sowloop.store.clock import now
from sowloop.store.project import Project
from sowloop.store.project_files import current_project_files
from sowloop.store.ssh import read_public_key

_INSTALL = {
    "cron": "add this line with `crontab -e`",
    "systemd": "save this as ~/.config/systemd/user/sowloop.service, then run `systemctl --user enable --now sowloop` "
    "and `loginctl enable-linger`",
}


@command(example="tick")
@json_option
def tick_command(json: bool) -> int:
    """Do all the work that is due, and exit."""
    with stopping_on_signals() as signals, showing(json=json) as listener:
        problems = tick(Project.find(), listener, executor_for, signals.control)
    if listener.proposed and not json:
        say_next("review", count(listener.proposed, "new proposal"))
    elif listener.unfit and not json:
        say_next("doctor", "it runs the checks, and says what they lack")
    if signals.received:
        return 128 + signals.received
    if problems:
        raise InvalidFile(*problems)
    return 0


@command(example="daemon")
@json_option
def daemon_command(json: bool) -> None:
    """Keep running, and do the work as it falls due."""
    with stopping_on_signals(drain=True) as signals, showing(json=json) as listener:
        from sowloop.scheduler.daemon import daemon  # slow to import, and a signal may come meanwhile

        daemon(Project.find(), listener, signals.control, executor_for)


def executor_for(project: Project, settings: Settings) -> AbstractContextManager[Executor]:
    """Open the fleet's executor or this machine's. The scheduler can't choose, since the fleet imports it."""
    if not settings.fleet:
        return on_this_machine(project, settings)
    with needing("fleet"):
        from sowloop.fleet.coordinator.executor import Coordinator
    return Coordinator(project, settings)


@dataclass
class Signals:
    """The control that a signal stops the loop by."""

    control: LoopControl = field(default_factory=LoopControl)
    received: int = 0  # the last one


@contextmanager
def stopping_on_signals(*, drain: bool = False) -> Iterator[Signals]:
    """Suspend the work when a signal arrives. With `drain`, a first SIGTERM lets it finish instead.

    One more signal ends the process at once. That loses nothing either, since the next tick salvages the work.
    """
    signals = Signals()

    def handle(number: int, _: FrameType | None) -> None:
        signals.received = number
        if drain and number == signal.SIGTERM and not signals.control.stop:
            signals.control.drain()
        else:
            signals.control.suspend()
            signal.signal(number, signal.SIG_DFL)

    before = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup must keep its effect
                before[number] = signal.signal(number, handle)
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@command(example="service cron")
@argument("kind", type=click.Choice(("systemd", "cron")), default="systemd", help="default: systemd")
@option("--env-file", metavar="FILE", type=PATH, help="lines of NAME=value, such as a model's key")
def service_command(kind: str, env_file: Path | None) -> None:
    """Print a systemd unit that runs the daemon, or a crontab line that runs a tick each minute."""
    project = Project.find()
    settings = project.settings()
    env_file = env_file.resolve() if env_file else None
    if env_file and not env_file.is_file():
        raise BadUsage(f"--env-file: {env_file} is not a file")
    say_block((crontab_line if kind == "cron" else systemd_unit)(project.root, env_file))
    complain(_INSTALL[kind])
    if not env_file and any(agent.key_env or agent.cli for agent in settings.agents.values()):
        complain(f"{kind} won't have this shell's variables; if an agent needs a key, give --env-file")


@command(example="schedule nightly --count 3")
@argument("item", help="an item's name")
@option("--from", "after", metavar="TIME", help="after this time, in ISO 8601 (default: now)")
@option("--count", "number", metavar="N", type=click.IntRange(1, 10_000), default=5, help="how many (default: 5)")
@json_option
def schedule_command(item: str, after: str | None, number: int, json: bool) -> None:
    """List the next times at which a recurring item will run."""
    project = Project.find()
    settings = project.settings()
    items = current_project_files(project, settings, fetch=False).items
    zone = settings.zone
    if item not in items:
        raise BadUsage(f"no item is called {item}; {nearest(item, items)}")
    cron = items[item].valid().schedule
    if not cron:
        raise BadUsage(f'{items[item].path} has no schedule; give it one, such as schedule: "0 3 * * *"')
    try:
        start = _moment(after, zone) if after else now()
        times = [time.astimezone(zone) for time in islice(occurrences(cron, zone, start), number)]
    except (ValueError, OverflowError):
        raise BadUsage("expected --from such as 2027-03-13T12:00, and times that end before the year 10000") from None
    if json:
        say_json({"times": [time.isoformat() for time in times]})
    else:
        for time in times:
            say(f"{time:%a %Y-%m-%d %H:%M %Z}")


def _moment(text: str, zone: tzinfo) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


@command(example="pause")
@argument("items", metavar="[ITEM...]", nargs=-1, help="by default, the whole loop")
def pause_command(items: tuple[str, ...]) -> None:
    """Pause the loop, or these items, until `sowloop resume`."""
    _control("pause", items)


@command(example="resume")
@argument("items", metavar="[ITEM...]", nargs=-1, help="by default, the whole loop")
def resume_command(items: tuple[str, ...]) -> None:
    """Let the loop, or these items, go on after a pause."""
    _control("resume", items)


@command(example="cancel fix-add")
@argument("items", metavar="[ITEM...]", nargs=-1, help="by default, all that are running")
def cancel_command(items: tuple[str, ...]) -> None:
    """Stop running work, and park its items."""
    _control("cancel", items)


def _control(action: Literal["pause", "resume", "cancel"], items: tuple[str, ...]) -> None:
    for sentence in control(LogWriter(LogIndex(Project.find())), action, list(items)):
        say(sentence)


@command(example="worker --address host:7233 --dir w --owner id.pub")
@option("--address", required=True, metavar="HOST:PORT", type=check_address, help="Temporal's")
@option("--dir", "folder", required=True, metavar="DIR", type=PATH, help="for its key, its sowloop.yaml and its caches")
@option("--owner", required=True, metavar="KEY.pub", type=FILE, help="run only what traces back to this owner")
@option("--namespace", metavar="NAME", help="Temporal's (default: $TEMPORAL_NAMESPACE, or default)")
@option("--task-queue", metavar="NAME", default=TASK_QUEUE, help=f"default: {TASK_QUEUE}")
@option("--jobs", metavar="N", type=click.IntRange(1, 256), default=1, help="how many at once (default: 1)")
def worker_command(address: str, folder: Path, owner: str, namespace: str | None, task_queue: str, jobs: int) -> None:
    """Run work orders on this machine, for a coordinator on another."""
    owner_key = read_public_key(owner)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with needing("fleet"):
        from sowloop.fleet.worker.folder import WorkerFolder
        from sowloop.fleet.worker.process import work
    with WorkerFolder(folder, owner_key) as home:
        _say_flushed(f"this is worker {home.signer.public.fingerprint}")
        if not home.admitted:
            _say_flushed(f"an owner admits it with `sowloop keys add-worker`, on a copy of {home.public_file}")
        work(home, address, namespace, task_queue, jobs, _say_flushed, stop)


def _say_flushed(line: str) -> None:
    say(line)
    sys.stdout.flush()  # a service's log is a pipe
