"""Name what CI runs to judge a change, and no drafted check does."""

import re

from sowloop.admin.checkout import ROOT, Checkout
from sowloop.admin.ci import Command, Survey
from sowloop.admin.ci.shell import UNKNOWN
from sowloop.admin.ci.workflows import unreadable
from sowloop.admin.detect.found import Detected
from sowloop.core.text import abbreviate

# What installs, moves files or steers the shell, and so judges nothing.
_PLUMBING = re.compile(
    r"""(?x) ( echo | printf | set | shift | exit | true | false | test | for | case | source | trap | read | eval
      | unset | local | return | function | command | which | type | cat | ls | pwd | uname | cp | mv | rm | mkdir | ln
      | chmod | touch | tee | sed | awk | grep | cut | head | tail | sort | xargs | find | tar | unzip | curl | wget
      | jq | sleep | wait | date | git | gh | apt(-get)? | apk | brew | dnf | systemctl | service | docker | pg_isready
      | pip3? | pipx | uv | poetry | pdm | pipenv | conda | mamba | venv | virtualenv | ensurepip | nvm | enable
      | prepare | rustup | npm | pnpm | yarn | bun | codecov | coveralls | cpanm | bundle | gem | composer\ install
      | python\ -c | coverage(?!.*fail-under) | playwright\ install | go\ (mod|install|env) | cargo\ (fetch|install)
    ) (\ |$) | .*\ (--version|-V|version)$ | [^a-zA-Z]"""
)
_JUDGING = re.compile(r"(?i)test|lint|check|typ(e|ing)|style|format|commit|\bci\b|e2e")
_BROWSER = re.compile(r"playwright test|cypress run|karma|wdio|nightwatch|testcafe")


def is_plumbing(command: Command) -> bool:
    """Say whether a command only installs, moves files or steers the shell."""
    return bool(_PLUMBING.match(command.line))


def needs_browser(command: Command) -> bool:
    """Say whether a command runs tests that drive a browser."""
    return bool(_BROWSER.match(command.line))


def note(checkout: Checkout, survey: Survey, found: Detected) -> None:
    """Add a note for each file of CI whose commands the draft doesn't all account for."""
    found.notes += [f"{path} can't be read as YAML, so the draft has nothing from it." for path in unreadable(checkout)]
    browsing = survey.find(needs_browser)
    if browsing:
        found.notes.append(
            f"`{_shown(browsing[0])}`, in {browsing[0].job.source}, needs a browser and a running application, so the"
            " draft leaves it out. To add it, start the application under `services`."
        )
    used = {command.job for command in found.taken}
    said = {_shown(command) for command in found.taken}
    left: dict[str, list[str]] = {}
    for command in survey.in_ci:
        judging = (command.job in used or _JUDGING.search(command.job.name)) and command not in browsing
        if judging and not (found.taken.intersection(command.lineage()) or command.followed or is_plumbing(command)):
            # A build is named as a whole.
            whole = [one for one in command.lineage() if one is command or re.search(r" build\b", one.line)][-1]
            if _shown(whole) not in said:
                said.add(_shown(whole))
                left.setdefault(command.job.source, []).append(f"`{_shown(whole)}`")
    found.notes += [f"{file} also runs {abbreviate(its, 6)}, which the draft leaves out." for file, its in left.items()]


def _shown(command: Command) -> str:
    line = command.line.removeprefix("pre-commit-hook ").replace(UNKNOWN, "…").replace(ROOT, ".")
    return line if len(line) <= 60 else f"{line[:59]}…"
