"""Try the forge: its token, what that may do, the label, and whether git can push."""

from collections.abc import Iterator
from contextlib import closing

from sowloop.core.paths import SETTINGS
from sowloop.core.state.project_files import ProjectFiles
from sowloop.core.terms.config import nearest
from sowloop.doctor.finding import DoctorFinding
from sowloop.forge import open_forge, served_branch
from sowloop.forge.http import ForgeFault
from sowloop.settings import ForgeSettings, Settings
from sowloop.store.git import GitFailed
from sowloop.store.project import Project
from sowloop.store.upstream import upstream_of


def try_forge(project: Project, settings: Settings, project_files: ProjectFiles) -> Iterator[DoctorFinding]:
    """Yield what stands between an issue and a pull request. Nothing on the forge is changed."""
    forge = settings.forge
    assert forge
    if not (forge.token or upstream_of(project.git, settings.branch)):
        how = f"set ${forge.token_env}, and `branch: origin/{settings.branch}` in {SETTINGS}"
        yield DoctorFinding("forge", "ok", f"{forge.repository} is not in use; to work from its issues, {how}")
        return
    if forge.sow not in project_files.sows:
        remedy = f"set `forge.sow` in {SETTINGS}; {nearest(forge.sow, project_files.sows)}"
        yield DoctorFinding("forge", "failed", f"issues are to be worked on under {forge.sow}, which is no SOW", remedy)
    try:
        yield from _try_api(forge)
        yield _try_push(project, settings, forge)
    except ForgeFault as fault:
        cause, _, remedy = str(fault).rpartition("; ")
        yield DoctorFinding("forge", "failed", cause or remedy, cause and remedy)


def _try_api(settings: ForgeSettings) -> Iterator[DoctorFinding]:
    with closing(open_forge(settings)) as forge:
        login, has_label = forge.login(), forge.try_access()
    yield DoctorFinding("forge", "ok", f"{settings.home}/{settings.repository} answers to the token of {login}")
    if not has_label:
        yield DoctorFinding("forge", "warning", f"it has no label called {settings.label}", "make one on the forge")


def _try_push(project: Project, settings: Settings, forge: ForgeSettings) -> DoctorFinding:
    git = project.git
    upstream, tip = served_branch(git, settings), project.base(settings.branch).commit
    try:
        upstream.put(git, f"{tip}:refs/heads/sowloop/doctor", "--dry-run", "--force")
    except GitFailed as error:
        remedy = "give git on this machine an SSH key or a credential helper that may push there"
        return DoctorFinding("forge", "failed", f"git can't push to {upstream.remote}", remedy, (error.said,))
    address = git.line("remote", "get-url", "--push", "--", upstream.remote).lower().rstrip("/").removesuffix(".git")
    if not address.endswith(forge.repository.lower()):
        cause = f"the remote {upstream.remote} doesn't look like {forge.repository}"
        return DoctorFinding(
            "forge", "warning", cause, "pull requests can be opened only where their branches are pushed"
        )
    return DoctorFinding("forge", "ok", f"git may push to {upstream.remote}")
