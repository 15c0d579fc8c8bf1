"""Begin to govern a repository: start its log, record this machine's settings, and draft a first SOW."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sowloop.admin.checkout import Checkout
from sowloop.admin.detect import Detected, detect
from sowloop.admin.draft import DRAFT, draft, unreported
from sowloop.admin.machine import agent_settings, machine_settings
from sowloop.admin.remote import forge_settings
from sowloop.admin.trial import Trial, try_draft
from sowloop.agents.readiness import CLIS, uninstalled, unready
from sowloop.core.crypto.keys import Signer
from sowloop.core.errors import BadUsage
from sowloop.core.paths import SETTINGS
from sowloop.core.records.kinds import Genesis
from sowloop.core.records.warrant import Founding
from sowloop.core.terms.document import decode
from sowloop.core.terms.schema import Sow
from sowloop.doctor.machine import try_sandbox
from sowloop.log.index import LogIndex
from sowloop.log.location import record_location, signs_here
from sowloop.log.published import BRANCH, drop_mirror
from sowloop.log.spare import IGNORE
from sowloop.log.writer import LogWriter, issue
from sowloop.settings import Agent, Settings
from sowloop.store.files import add_lines, write_durably
from sowloop.store.project import Project
from sowloop.store.project_files import SEAL, read_project_files, schema_comment
from sowloop.store.ssh import OwnerKey
from sowloop.store.yaml_writer import dump
from sowloop.workspace.manager import WorkspaceManager

TRIAL_SECONDS = 120

_ABOUT_SETTINGS = "# How this machine runs the loop. It can run commands here, so git ignores it.\n"


@dataclass(frozen=True)
class InitResult:
    """What `init` wrote, and what the owner must do next."""

    settings: Settings
    draft: Sow | None  # if one was written
    written: list[str]
    unsigned: list[str]  # the SOWs to sign, if none is signed
    notes: list[str]  # what stands between the owner and a first proposal
    trial: Trial | None  # if the draft was tried


def init(
    project: Project,
    key: OwnerKey,
    agent: str | None = None,
    *,
    anew: bool = False,
    trial_seconds: float = TRIAL_SECONDS,
    on_progress: Callable[[str], None] = lambda _: None,
) -> InitResult:
    """Write what is missing of the log, the settings and a SOW, and try that draft once there is an agent to work.

    Nothing is replaced, but for a draft of its own that nobody has edited or signed.
    """
    checkout = Checkout(project.root, project.git, Path.home(), os.environ)
    found = detect(checkout)
    text = _settings_text(project, found, agent)
    settings = Settings.load(SETTINGS, text) if text else project.settings()
    written = ["witnesses/"] if start_log(project, key, anew=anew) else []
    ignore_private_files(project)
    (project.root / "backlog").mkdir(exist_ok=True)
    if text:
        write_durably(project.root / SETTINGS, text.encode())
        written.append(SETTINGS)

    project.settings()  # reading them also saves their spare copy

    worker = settings.agents.get(settings.agent or "")
    sow, trial, notes = None, None, []
    sows = read_project_files(project.root).sows
    before = checkout.text(DRAFT)
    untouched = before in (_draft_text(project, checkout, found, its) for its in (None, worker) if before)
    if not sows or (untouched and not any(source.warrants for source in sows.values())):
        sow = _write_draft(project, _draft_text(project, checkout, found, worker))
        if worker and trial_seconds and project.git.commit_of("HEAD") and not settings.fleet:
            trial = _try(project, settings, checkout, Trial(found, trial_seconds, on_progress))
            found = trial.found
            sow = _write_draft(project, _draft_text(project, checkout, found, worker))
        notes = list(dict.fromkeys([*found.notes, *unreported(found)]))
        written += [DRAFT] if checkout.text(DRAFT) != before else []
    if not worker:
        notes.append(f"No agent was found. Run `sowloop init --agent X`, where X is {', '.join(CLIS)} or any command.")
    else:
        problem = uninstalled(worker, settings.path) or (sow and unready(worker, sow))
        if problem:
            notes.append(f"{problem}.")
    if not signs_here(project):
        notes.append("Another repository signs this log, so no work runs here. `sowloop proposals` reads it.")
    if not project.git.commit_of("HEAD"):
        notes.append("Work starts from a commit, and there is none yet.")
    sources = read_project_files(project.root).sows.values()
    signed = any(source.warrants for source in sources) and "witnesses/" not in written
    return InitResult(settings, sow, written, [] if signed else [source.path for source in sources], notes, trial)


def start_log(project: Project, key: OwnerKey, *, anew: bool = False) -> bool:
    """Start the log, unless there is one. Returns whether it did."""
    if anew:
        drop_mirror(project)
    with LogIndex(project, mirror=not anew) as index:
        if index.size:
            return False
        seals = sorted(path for folder in ("sow", "backlog") for path in (project.root / folder).rglob(f"*{SEAL}"))
        if seals and not anew:
            raise BadUsage(
                f"{seals[0].relative_to(project.root)} was signed for a log that is not here. To read it, run `sowloop"
                f" publish` on the loop's machine, and fetch {BRANCH}. To move the loop here, restore its backup."
                " To begin another log, pass --new-log, and sign the terms again"
            )
        engine = Signer()
        origin = f"sowloop/{secrets.token_hex(16)}"
        warrant = issue(key, origin, Founding(owner=str(key.public), engine=str(engine.public)))
        record_location(project)
        write_durably(project.engine_key, engine.pem.encode(), 0o600)
        write_durably(project.log.folder / ".gitignore", IGNORE)
        LogWriter(index).append(Genesis(warrant=warrant.text), engine)
        return True


def ignore_private_files(project: Project) -> None:
    """Have git ignore the settings and the hidden files, without changing a file of the project's."""
    project.exclude_private_files()
    add_lines(project.root / "sow/.gitignore", "/hidden/")  # for clones


def _settings_text(project: Project, found: Detected, agent: str | None) -> str | None:
    """Return the text that the settings should now have, or None to leave them as they are."""
    path = project.root / SETTINGS
    if not project.has_settings():
        settings = machine_settings(project.git, found.path) | agent_settings(agent)
        settings |= forge_settings(project.git, str(settings["branch"]))
        return schema_comment(project, "settings") + _ABOUT_SETTINGS + dump(settings)
    if not agent:
        return None
    current = project.settings()
    added = agent_settings(agent)
    if current.model_fields_set.isdisjoint(added):
        return f"{decode(SETTINGS, path.read_bytes()).rstrip()}\n{dump(added)}"
    if current.agents.get(current.agent or "") not in Settings.load(SETTINGS, dump(added)).agents.values():
        raise BadUsage(f"{SETTINGS} already has an agent; to use another, edit `agent` and `agents` there")
    return None


def _draft_text(project: Project, checkout: Checkout, found: Detected, agent: Agent | None) -> str:
    """Return the draft's file, with what the agent needs: its own script, and a login file if it has no other key."""
    found = replace(found, read=[*found.read, *checkout.named_by(agent.command or "" if agent else "")])
    text = draft(project.root.name, found, login=False)
    if agent and agent.cli and unready(agent):
        lending = draft(project.root.name, found, login=True)
        text = text if unready(agent, Sow.load(DRAFT, lending)) else lending
    return schema_comment(project, "sow") + text


def _write_draft(project: Project, text: str) -> Sow:
    sow = Sow.load(DRAFT, text)
    if not (project.root / DRAFT).exists() or (project.root / DRAFT).read_bytes() != text.encode():
        write_durably(project.root / DRAFT, text.encode())
    return sow


def _try(project: Project, settings: Settings, checkout: Checkout, trial: Trial) -> Trial:
    sandbox = try_sandbox(settings, needed=True)
    if sandbox.status != "ok":
        return replace(trial, findings=[sandbox])
    with WorkspaceManager.of(project, settings) as workspaces:
        base = project.base(settings.branch).tree
        return try_draft(workspaces, base, trial, lambda: detect(checkout, with_setup=False))
