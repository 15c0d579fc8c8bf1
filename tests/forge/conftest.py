import pytest

from forge import gitea
from forge.github import GitHub
from forge.gitlab import GitLab
from forge.team import Team


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    with gitea.serving(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def kind():
    """The forge of a test that names none. This one needs nothing installed."""
    return "gitlab"


@pytest.fixture
def site(kind, request, tmp_path, monkeypatch):
    monkeypatch.setattr("sowloop.forge.github.BETWEEN_WRITES", 0)
    if kind == "gitea":
        site = gitea.Repository(request.getfixturevalue("gitea_server"))
    else:
        site = {"github": GitHub, "gitlab": GitLab}[kind](tmp_path)
    monkeypatch.setenv("FORGE_TOKEN", site.token)
    yield site
    if kind != "gitea":
        site.stop()


@pytest.fixture
def team(site, tmp_path):
    return Team(tmp_path, site)
