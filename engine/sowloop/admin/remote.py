"""Draft the `forge` of a new sowloop.yaml from the address of the repository's remote."""

import os
import re
from urllib.parse import urlsplit

from pydantic import ValidationError

from sowloop.settings import FORGE_TOKEN, ForgeKind, ForgeSettings
from sowloop.store.git import Git

_NAMED: dict[str, ForgeKind] = {
    "github": "github",
    r"\.ghe\.com$": "github",
    "gitlab": "gitlab",
    "gitea|forgejo|codeberg": "gitea",
}
_SCP = re.compile(r"(?:[^/@]+@)?([\w.-]+):(?!//)(.+)")


def forge_settings(git: Git, branch: str) -> dict[str, object]:
    """Return `forge`, if the branch's remote is on one. If there is a token too, `branch` becomes the remote's."""
    remote = git.line("config", f"branch.{branch}.remote", ok=(0, 1)) or "origin"
    found = _parsed(git.line("config", f"remote.{remote}.url", ok=(0, 1)))
    if not found:
        return {}
    (home, path), token = found, os.environ.get(FORGE_TOKEN)
    kind = kind_by_name(urlsplit(home).hostname or "")
    if token and not kind:  # the server is asked only for someone who means to use it
        from sowloop.forge.discovery import kind_at  # slow to import

        kind = kind_at(home)
    if not kind:
        return {}
    if kind != "gitlab":  # only its groups nest, so for the others any more of the path is the server's
        *prefix, owner, name = path.split("/")
        home, path = "/".join([home, *prefix]), f"{owner}/{name}"
    home = re.sub(r"//(?:ssh|altssh|www)\.(?=git(hub|lab)\.com$)", "//", home)
    forge = {"kind": kind, "url": home, "repository": path, "token_env": FORGE_TOKEN, "sow": "main"}
    try:
        ForgeSettings.model_validate(forge)
    except ValidationError:
        return {}
    in_use = token and git.commit_of(f"refs/remotes/{remote}/{branch}")
    return {**({"branch": f"{remote}/{branch}"} if in_use else {}), "forge": forge}


def kind_by_name(host: str) -> ForgeKind | None:
    """Return the kind of forge that a host's name gives away, if it does."""
    return next((kind for pattern, kind in _NAMED.items() if re.search(pattern, host.lower())), None)


def _parsed(address: str) -> tuple[str, str] | None:
    """Return the server's home page and the repository's path. A user's name and password are left out."""
    scp = _SCP.fullmatch(address)
    try:
        url = urlsplit(f"ssh://{scp[1]}/{scp[2]}" if scp else address)
    except ValueError:
        return None
    path = url.path.strip("/").removesuffix(".git")
    if not (url.hostname and "/" in path):
        return None
    web = url.scheme in ("http", "https")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if web else f"https://{url.hostname}", path
