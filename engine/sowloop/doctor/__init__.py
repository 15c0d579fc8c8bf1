"""Try everything that a tick will need, and say how to mend what fails. No model is called.

`Doctor` runs the probes: `machine` has those of the sandbox, keys and agents, and `suite` those of the checks.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sowloop.agents.permissions.enforcement import unlisted_writer
from sowloop.agents.permissions.surface import Surface, surface
from sowloop.core.errors import BadUsage
from sowloop.core.state.authority import Refused
from sowloop.core.state.project_files import ParsedFile, ProjectFiles
from sowloop.core.terms.config import nearest
from sowloop.core.terms.schema import Sow
from sowloop.doctor.finding import DoctorFinding
from sowloop.doctor.machine import try_agent, try_keys, try_sandbox
from sowloop.doctor.suite import try_contract
from sowloop.log.index import LogIndex
from sowloop.log.writer import authority_over
from sowloop.settings import Settings
from sowloop.store.clock import now
from sowloop.store.project import Project
from sowloop.store.project_files import read_project_files
from sowloop.workspace.manager import WorkspaceManager

__all__ = ["Doctor", "DoctorFinding"]


@dataclass(frozen=True)
class Doctor:
    """The probes for some SOWs of a project."""

    project: Project
    settings: Settings
    project_files: ProjectFiles
    sows: list[ParsedFile[Sow]]
    named: bool  # the user chose the SOW

    @classmethod
    def of(cls, project: Project, sow: str | None = None) -> "Doctor":
        """Choose the SOW with this name or path, or else the signed ones, or else the drafts."""
        settings = project.settings()
        project_files = read_project_files(project.root)
        sows = list(project_files.sows.values())
        if sow is None:
            return cls(project, settings, project_files, [source for source in sows if source.warrants] or sows, False)
        chosen = [source for source in sows if sow in (source.name, source.path)]
        if not chosen:
            raise BadUsage(f"no SOW is called {sow}; {nearest(sow, project_files.sows)}")
        return cls(project, settings, project_files, chosen, True)

    def findings(self, key: str | None = None, *, checks: bool = True) -> Iterator[DoctorFinding]:
        """Yield each finding as soon as it is known, since the checks may take minutes."""
        terms = [source.valid() for source in self.sows]
        sandboxed = not terms or not all(sow.grants.unsandboxed for sow in terms)
        sandbox = try_sandbox(self.settings, needed=sandboxed and not self.settings.fleet)
        yield sandbox
        with LogIndex(self.project) as index:
            keys = list(try_keys(index, key))
            seals = [self._seal(source, index) for source in self.sows]
        yield from keys
        if not self.sows:
            yield DoctorFinding("terms", "failed", "there is no SOW", "`sowloop init` drafts one")
        yield from seals
        if self.settings.forge:
            from sowloop.doctor.forge import try_forge  # slow to import

            yield from try_forge(self.project, self.settings, self.project_files)
        with WorkspaceManager.of(self.project, self.settings) as workspaces:
            base = self.project.base(self.settings.branch)
            for source, seal in zip(self.sows, seals, strict=True):
                if sandbox.status == "ok" or source.valid().grants.unsandboxed:
                    trusted = seal.status == "ok" or self._trusted(source)
                    yield from self._try(workspaces, source, base.tree, trusted=trusted, checks=checks)

    def surfaces(self) -> dict[str, list[Surface]]:
        """Return, for each SOW, the permission surface of each agent that may work under it."""
        return {
            source.name: [surface(name, self.settings, source.valid()) for name in self._agents(source.valid())]
            for source in self.sows
        }

    def _try(
        self, workspaces: WorkspaceManager, source: ParsedFile[Sow], base: str, *, trusted: bool, checks: bool
    ) -> Iterator[DoctorFinding]:
        sow = source.valid()
        if not trusted:
            message = f"{source.path} came through git unsigned, so it was not run"
            remedy = f"read it, then sign it or run `sowloop doctor {source.name}`"
            yield DoctorFinding("terms", "warning", message, remedy)
            return
        agents = self._agents(sow)
        if not agents:
            remedy = "run `sowloop init --agent CLI_OR_COMMAND`, or add one to `agents` in sowloop.yaml"
            yield DoctorFinding("agent", "failed", f"no agent on this machine may work under {source.path}", remedy)
        unlisted = unlisted_writer(self.settings, sow)
        if unlisted:
            yield DoctorFinding("agent", "failed", unlisted)
        if not self.settings.fleet:  # whose workers have the programs and the keys
            yield from (try_agent(workspaces, name, sow, base) for name in agents)
        if checks:
            yield from try_contract(workspaces, sow, base)

    def _agents(self, sow: Sow) -> list[str]:
        return [name for name in self.settings.agents if not sow.agents or name in sow.agents]

    def _trusted(self, source: ParsedFile[Sow]) -> bool:
        """Say whether an unsigned SOW's commands may run here. Anyone who can commit could write a tracked one."""
        return self.named or not self.project.git.run("ls-files", "--", f":(literal){source.path}")

    def _seal(self, source: ParsedFile[Sow], index: LogIndex) -> DoctorFinding:
        if not index.size:
            return DoctorFinding("terms", "warning", f"{source.path} is not in force, since there is no log")
        try:
            authority_over(self.project_files, index).in_force(source, now())
        except Refused as refusal:
            return DoctorFinding("terms", "warning", str(refusal))
        return DoctorFinding("terms", "ok", f"{source.path} is in force")
