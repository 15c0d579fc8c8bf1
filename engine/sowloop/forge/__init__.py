"""Talk to GitHub, GitLab or Gitea. `interface` says what the loop asks of a forge, and `http` how it asks.

Nothing here knows of items or of the log: `scheduler.sync` keeps those in step with the forge.
"""

from threading import Event

from sowloop.core.paths import SETTINGS
from sowloop.forge.gitea import Gitea
from sowloop.forge.github import GitHub
from sowloop.forge.gitlab import GitLab
from sowloop.forge.http import ForgeFault, Page, Session
from sowloop.forge.interface import Forge
from sowloop.settings import ForgeSettings, Settings
from sowloop.store.git import Git
from sowloop.store.upstream import Upstream, upstream_of

_KINDS: dict[str, type[Forge]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}


def open_forge(
    settings: ForgeSettings,
    pages: dict[str, Page] | None = None,
    cancel: Event | None = None,
    *,
    anonymous: bool = False,
) -> Forge:
    """Return a client, which the caller closes. It makes no request yet. Raises ForgeFault if there is no token.

    `pages` keeps the replies that can be asked for again by their ETag. No request is made once `cancel` is set.
    An `anonymous` client sends no token, and can read only what is public.
    """
    kind, token = _KINDS[settings.kind], "" if anonymous else settings.token
    if not (token or anonymous):
        remedy = f"put a token for {settings.home} in it, with {kind.RIGHTS}, or take `forge` out of {SETTINGS}"
        raise ForgeFault(f"${settings.token_env} is not set; {remedy}")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise ForgeFault(f"${settings.token_env} holds a space or an odd character; put the token alone in it")
    return kind(settings, Session(settings, kind.api(settings), token, kind.RIGHTS, pages, cancel))


def served_branch(git: Git, settings: Settings) -> Upstream:
    """Return the branch that pull requests are opened against. Raises ForgeFault if `branch` is a local one."""
    upstream = upstream_of(git, settings.branch)
    if upstream is None:
        raise ForgeFault(
            f"pull requests need the remote's branch; set `branch: origin/{settings.branch}` in {SETTINGS}"
        )
    return upstream
